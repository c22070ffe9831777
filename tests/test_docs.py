import ast
import doctest
import inspect
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import timesead_stepmania as sm
from benchmarks import results
from timesead_stepmania.cli.experiments import SACRED
from timesead_stepmania.dataset.settings import SETTING_DEFAULTS
from timesead_stepmania.experiments.run import experiment
from timesead_stepmania.experiments.scores import Scores
from timesead_stepmania.features import FEATURE_SETS
from timesead_stepmania.methods.registry import METHODS

from .helpers import ROOT, succeed

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LAYERS = [
    "songs",
    "editions",
    "features",
    "metrics",
    "dataset",
    "methods",
    "tempo",
    "experiments",
    "studies",
    "report",
    "api",
    "cli",
]


def blocks(page):
    return re.findall(r"^```(sh|python|yaml)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def commands(code):
    return [shlex.split(line, comments=True)[1:] for line in code.splitlines() if line.startswith("timesead-stepmania")]


@pytest.fixture
def reader(demo, write, monkeypatch):
    """In a folder that holds `Songs`, as the pages assume."""
    monkeypatch.delenv("STEPMANIA_RUNS")
    shutil.copytree(demo, Path("Songs", demo.name))
    return write


@pytest.mark.parametrize(
    ("page", "rows"),
    [
        ("tutorial.md", ["my GRU", "mine.Forecaster (used labels)", "pyod.models.iforest.IForest", "mine.change"]),
        ("own-methods.md", ["typical.Typical", "loudness.Loudness", "kmeans (spectra.centroid", "spread"]),
    ],
)
def test_a_page_can_be_followed(reader, page, rows):
    for language, code in blocks(ROOT / "docs" / page):
        if name := re.match(r"# (\w+\.(py|yml))", code):
            assert len(reader(name[1], code).read_text().splitlines()) < 30
        elif language == "python":
            exec(code, {})
        for command in commands(code):
            succeed(*command, *(["train_windows=300"] if command[0] in ("run", "benchmark", "grid-search") else []))
    succeed("report")
    table = Path("runs/report.csv").read_text()
    assert [row for row in rows if row not in table] == []


def test_the_notebook(reader):
    notebook = nbformat.read(ROOT / "docs/tutorial.ipynb", 4)
    NotebookClient(notebook, timeout=300).execute()
    shown = [output["data"] for cell in notebook.cells for output in cell.get("outputs", []) if "data" in output]
    assert ["image/png" in data for data in shown] == [False, False, True, False]
    assert sorted(sm.load_runs().query("not grid_point").name) == [
        "Forecaster (used labels)",
        "change (sees the future)",
        "kmeans",
        "pyod.models.iforest.IForest",
    ]


def test_the_first_tutorials_python_still_works(reader):
    run = experiment.run(config_updates={"method": "kmeans", "songs": "Songs"})
    stored = Scores.read(run.folder)
    assert sm.metrics.best_ts_f1_score(stored.labels, stored.scores)[0] == run.result


def test_public_names_are_listed_and_their_examples_hold(reader):
    page = (ROOT / "docs/api.md").read_text()
    assert [name for name in (*sm.__all__, *sm.metrics.__all__) if not re.search(rf"[`.]{name}[`(]", page)] == []
    functions = [getattr(module, name) for module in (sm, sm.metrics) for name in module.__all__]
    for function in [*filter(inspect.isfunction, functions), sm.Run.score_audio, sm.Run.plot]:
        described = re.findall(r"^ *([\w, *]+?)(?: : .*)?$", function.__doc__.split("Returns")[0], re.MULTILINE)
        assert inspect.signature(function).parameters.keys() <= {"self", *re.findall(r"\w+", " ".join(described))}
        example = doctest.DocTestParser().get_doctest(function.__doc__, {**vars(sm.metrics)}, function.__name__, "", 0)
        failed, tried = doctest.DocTestRunner().run(example)
        assert (failed, tried > 0) == (0, True), function


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, timesead_stepmania; print(*{'numpy', 'torch', 'sacred', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_settings_exist(page):
    for name, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        assert (target := page.parent / name if name else page).exists()
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
    for command in (command for _, code in blocks(page) for command in commands(code) if command[0] in SACRED):
        if page.name not in ("tutorial.md", "own-methods.md"):  # those are run
            assert "Configuration" in succeed(command[0], "print_config", *command[1:]).out


def test_every_setting_method_and_feature_set_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    assert [name for name in (*SETTING_DEFAULTS, *METHODS, *FEATURE_SETS) if not re.search(f"`{name}[`=]", text)] == []


def test_the_pages_tables_are_those_of_the_shipped_results():
    tables = {name: make() for name, make in results.FROM_SHIPPED_RESULTS.items()}
    texts = [page.read_text() for page in results.PAGES]
    assert [results.with_tables(text, tables) for text in texts] == texts
    assert all(table in "".join(texts) for table in tables.values())


def test_make_results_writes_a_study_into_its_place(demo, tmp_path, monkeypatch):
    page = tmp_path / "page.md"
    page.write_text(
        "before\n<!-- table: controlled -->\nold\n<!-- end -->\n<!-- table: other -->\nkept\n<!-- end -->\n"
    )
    monkeypatch.setattr(results, "PAGES", [page])
    monkeypatch.setattr(results, "_SONGS", demo)
    results.main(["controlled"])
    text, runs = page.read_text(), sm.load_runs()
    assert ("old" in text, "before" in text, "kept" in text, text.count("chance:")) == (False, True, True, 1)
    assert f"| `kmeans` | {runs.set_index('name').average_precision['kmeans']:.3f}" in text


def test_imports_go_one_way():
    package = ROOT / "timesead_stepmania"
    for place, layer in enumerate(LAYERS):
        for path in (package / layer).rglob("*.py"):
            depth = len(path.relative_to(package).parts)
            code = path.read_text().partition('if __name__ == "__main__":')[0]
            imports = (node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.ImportFrom))
            used = {(node.module or node.names[0].name).split(".")[0] for node in imports if node.level == depth}
            assert used.isdisjoint(LAYERS[place + 1 :]), path


def test_a_wheel_from_a_copy_without_links_has_the_data_files(tmp_path):
    source = shutil.copytree(
        ROOT, tmp_path / "source", symlinks=True, ignore=shutil.ignore_patterns(".*", "runs", "*.egg-info")
    )
    for link in filter(Path.is_symlink, list(source.rglob("*"))):
        link.unlink()
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-build-isolation", source],
        cwd=tmp_path,
        check=True,
    )
    names = {name.partition("/")[2] for name in zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()}
    assert names >= {
        *("shipped/kmeans.yml", "shipped/presets/paper.yml", "report/report.html"),
        *("tempo/weights.npz", "experiments/store/omniboard.cjs"),
        *("editions/tunes.txt", "shipped/reference/open-1.json", "shipped/reference/corpus-manifest.json"),
    }


@pytest.mark.pictures
def test_the_demo(tmp_path, runs):
    output = succeed("demo", "--songs", tmp_path).out
    assert output.count("labels on synthetic songs") == 2
    for row in ("kmeans", "iforest", "lstm_ae", "tadgan", "sis_vae", "tcn_prediction_he", "tempo_shift"):
        assert len(re.findall(rf"^{row} .* 0\.\d{{3}}", output, re.MULTILINE)) == 2
    assert (runs / "report.html").stat().st_size < 15e6
