"""Figures at the width of an article's text, and their vector files."""

import io
import warnings

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .blocks import Picture

ANOMALY_COLOUR = "#d62728"

_TEXT_WIDTH_INCHES = 4.75
_STYLE = {
    "font.size": 8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "text.parse_math": False,  # names are other people's text
    "svg.fonttype": "none",  # a browser has fonts for more scripts than matplotlib
    "svg.hashsalt": "",  # the same file each time
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
}


class _ShownInNotebooks(Figure):
    """Jupyter draws plain figures only once pyplot is in use."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def new_figure(width: float, height: float) -> Figure:
    return _ShownInNotebooks(figsize=(width, height), dpi=100, layout="constrained")


def new_axes(height: float = 2.8) -> tuple[Figure, Axes]:
    figure = new_figure(_TEXT_WIDTH_INCHES, height)
    return figure, figure.subplots()


def legend_below(figure: Figure, axes: Axes) -> Figure:
    """The figure grows by it, since names are long."""
    lines = axes.get_lines()
    named = [line for line in lines if not str(line.get_label()).startswith("_child")]
    figure.legend(named, [short(str(line.get_label()), 80) for line in named], loc="outside lower left")
    figure.set_figheight(figure.get_figheight() + 0.145 * len(named))
    return figure


def short(name: str, most: int) -> str:
    """Cut in the middle, since rows of one method differ at their ends."""
    return name if len(name) <= most else f"{name[: most * 2 // 3]}…{name[-(most // 3 - 1) :]}"


def vector_files(picture: Picture) -> dict[str, bytes]:
    """By suffix."""
    if picture.files:
        return picture.files
    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = picture.draw()
        for kind, date in (("svg", "Date"), ("pdf", "CreationDate")):
            figure.savefig(file := io.BytesIO(), format=kind, metadata={date: None}, dpi=200)
            figure.set_layout_engine("none")  # once is enough
            picture.files[f".{kind}"] = file.getvalue()
    return picture.files
