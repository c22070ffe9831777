"""Run the speed comparisons, or those named: python -m benchmarks [metrics windows ...]. Keep the machine idle."""

import sys
import tempfile
from pathlib import Path

from tabulate import tabulate

from timesead_stepmania.compiled import redirect_numba_cache

redirect_numba_cache()

from . import adapters, commands, grid, library, listening, metrics, paper_methods, windows  # noqa: E402
from .timing import CORPUS  # noqa: E402

SYNTHETIC = {
    "metrics": metrics.compare,
    "vus": metrics.compare_vus,
    "windows": windows.compare,
    "sis_vae": paper_methods.compare_sis_vae,
}
ON_THE_CORPUS = {
    "extraction": library.compare_extraction,
    "reopening": library.compare_reopening,
    "listening": listening.compare,
    "adapters": adapters.compare,
    "grid": grid.compare,
    "methods": paper_methods.compare,
    "gpu": paper_methods.compare_on_a_card,
    "commands": commands.compare,
}


def main(names: list[str]) -> None:
    rows = []
    for name in names or [*SYNTHETIC, *ON_THE_CORPUS]:
        if name in ON_THE_CORPUS and not CORPUS.is_dir():
            print(f"Skipped {name}: set STEPMANIA_CORPUS to a folder with Songs/ and originals/.")
            continue
        print(f"Measuring {name}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            rows += [row.cells() for row in (SYNTHETIC | ON_THE_CORPUS)[name](Path(scratch))]
    print(tabulate(rows, ["Work", "Ours", "Against", "Theirs", "Ratio", "Target", ""], "github"))


if __name__ == "__main__":
    main(sys.argv[1:])
