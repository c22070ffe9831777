"""The report's page in a browser, and the files that it and the command give."""

import csv
import io
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas
import pytest
from hypothesis import given, strategies
from sklearn.metrics import roc_auc_score

import timesead_stepmania as sm
from timesead_stepmania.report import contents
from timesead_stepmania.report import page as pages
from timesead_stepmania.report.blocks import Column, Table, cell_of
from timesead_stepmania.report.formats import table_texts

from .helpers import ROOT, refusal, succeed, wait_for

HOSTILE = "=曲 <b>alert(1)<script> $x^{$ & 50% #1 é"
pytestmark = pytest.mark.pictures

TEMPO = "tempo_shift (sees the future, used labels)"


def mean_score(labels, scores):
    return np.concatenate(scores).mean()


@pytest.fixture(scope="module")
def report(demo, tmp_path_factory):
    """Three methods and a search, on a pack with a name that is not safe in any format."""
    folder = tmp_path_factory.mktemp("report")
    pack = shutil.copytree(demo, folder / "Songs" / HOSTILE)
    for simfile in pack.glob("*/song.s*"):
        simfile.write_text(simfile.read_text().replace("#TITLE:", "#TITLE:<img src=x>"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STEPMANIA_RUNS", str(folder / "runs"))
        small = {"songs": pack, "steady_test_share": 0.3, "train_windows": 200, "threads": 1}
        runs = [sm.run("tempo_shift", **small), sm.run("kmeans", **small, name=HOSTILE), sm.run("dense_ae", **small)]
        sm.grid_search("kmeans", {"detector_params.k": [2, 3]}, **small, folds=2)
        metrics = ["--metric", f"{__name__}.mean_score"]
        succeed("report", *metrics, "--export", folder / "files", "--song", "Speeds Up")
    return folder, runs


def opened(browser, path, width=1280):
    page, page_errors, requests = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: page_errors.append(error))
    page.on("console", lambda message: page_errors.append(message.text) if message.type == "error" else None)
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-ready] .chart .main-svg")
    assert not page_errors
    assert all(url.startswith(("data:", "file:", "blob:")) for url in requests)
    return page


def saved(page, where, name):
    with page.expect_download() as download:
        page.locator(where).get_by_text(name, exact=True).click()
    return download.value.path().read_bytes()


def first_cells(page, table):
    return page.locator(f"#{table} tbody tr:visible td:first-child").all_inner_texts()


def test_it_opens_on_the_answer_and_keeps_text_as_text(report, browser):
    folder, runs = report
    page = opened(browser, folder / "runs/report.html")
    answer, best = page.locator(".answer").first.inner_text(), runs[0].metrics["average_precision"]
    lead = best - max(row["average_precision"] for row in runs[0].chance.values())
    assert "Better than every chance row in average precision: 1 of 3 methods." in answer
    assert f"{TEMPO}: {best:.3f}, a lead of {lead:+.3f}" in answer
    assert f"Tested on 8 songs, from {HOSTILE} (8)" in answer
    assert "Budget: at most 200 training windows, 3 epochs" in answer
    assert {"used labels", "chance: quietness", "adjusted F1"} < {*page.locator("dfn:visible").all_inner_texts()}
    assert (page.locator("script").count(), page.locator("b").count(), page.locator("img[src=x]").count()) == (3, 0, 0)
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    figures = page.locator("figure").evaluate_all("all => all.map(one => one.id)")
    assert {"board1-ranks", "board1-curves-point", "grid-search1-by-detector_params.k"} < {*figures}
    assert len([name for name in figures if "loss" in name]) == 1
    assert str(folder) not in page.content()


def test_tables_sort_and_save_the_chosen_columns(report, browser):
    folder, _ = report
    page, where = opened(browser, folder / "runs/report.html"), "#board1-leaderboard"
    for name, suffix in {"LaTeX": "tex", "CSV": "csv", "Markdown": "md"}.items():
        assert saved(page, where, name) == (folder / f"files/board1-leaderboard.{suffix}").read_bytes()
    table = pandas.read_csv(folder / "runs/report.csv")
    assert table[f"{__name__}.mean_score"][4] == 1  # flag everything
    page.locator(where).get_by_text("Columns").click()
    page.locator(where).get_by_label("ROC AUC").check()
    page.locator(where).get_by_label("adjusted F1").uncheck()
    for is_rising in (False, True):
        page.locator(where).get_by_role("button", name="ROC AUC").click()
        shown = page.locator(f"{where} tbody td:visible:nth-last-child(n)").evaluate_all(
            "all => all.filter(td => td.closest('table').rows[0].cells[td.cellIndex].innerText == 'ROC AUC')"
            ".map(td => td.innerText)"
        )
        assert shown == [f"{value:.3f}" for value in table.roc_auc.sort_values(ascending=is_rising)]
    header = saved(page, where, "Markdown").decode().splitlines()[2]
    assert ("ROC AUC" in header, "adjusted F1" in header) == (True, False)
    assert saved(page, "#board1-ranks", "PDF") == (folder / "files/board1-ranks.pdf").read_bytes()
    assert ElementTree.fromstring(saved(page, "#board1-ranks", "SVG")).tag.endswith("svg")

    page.get_by_label("Compare").select_option(HOSTILE)
    page.locator("#board1-pairs select").nth(1).select_option(TEMPO)
    gap = table.average_precision[0] - table.set_index("method").average_precision[f"'{HOSTILE}"]
    assert first_cells(page, "board1-pairs") == [TEMPO]
    assert f"lead in AP: {gap:+.3f}" in page.inner_text("#board1-pairs [role=status]")


def test_any_song_can_be_found_drawn_zoomed_and_played(report, browser):
    folder, runs = report
    page, run = opened(browser, folder / "runs/report.html"), runs[0]
    assert sorted(first_cells(page, "board1-songs")) == sorted(run.song_names)
    page.get_by_placeholder("Find a song").fill("up SPEEDS")
    (name,) = first_cells(page, "board1-songs")
    labels, scores = (values[run.song_names.index(name)] for values in (run.labels, run.scores))
    assert f"{roc_auc_score(labels, scores):.3f}" in page.inner_text("#board1-songs tbody tr:visible")
    page.get_by_role("button", name=name).click()
    page.get_by_text("Methods to draw").click()
    for box in page.locator(".viewer [type=checkbox]").all():
        box.check()

    chart = page.locator(".chart")
    assert HOSTILE in chart.text_content()
    drawn = chart.evaluate("chart => [...chart.data[2].y]")
    np.testing.assert_allclose(drawn, scores, atol=np.ptp(scores) / 500)
    shapes = chart.evaluate("chart => chart.layout.shapes")
    assert next(one["y0"] for one in shapes if one["type"] == "line") == run.metrics["adjusted_threshold"]
    assert float(shapes[0]["path"][1:].split(",")[0]) == pytest.approx(labels.argmax() / run.frame_rate, abs=1e-3)
    assert chart.evaluate("chart => chart.layout.images.length") == 1
    assert b"<svg" in saved(page, ".viewer", "Save as SVG")

    area = chart.locator(".nsewdrag").first
    area.scroll_into_view_if_needed()
    box, seconds = area.bounding_box(), len(labels) / run.frame_rate
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + 20)
    wait_for(lambda: page.locator("audio").evaluate("audio => !audio.paused && audio.played.length"), 20)
    assert page.evaluate("document.querySelector('audio').played.start(0)") == pytest.approx(seconds / 2, abs=0.3)
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.75, box["y"] + 20, steps=4)
    page.mouse.up()
    wait_for(lambda: chart.evaluate("chart => chart.layout.xaxis.range[0] > 1"), 20)
    assert chart.evaluate("chart => chart.layout.xaxis.range") == pytest.approx([seconds / 4, seconds * 0.75], abs=0.3)


def test_a_moved_page_fits_a_phone_and_paper_and_says_why_it_is_silent(report, browser, tmp_path):
    page = browser.new_page(viewport={"width": 390, "height": 800})
    (tmp_path / "deeper").mkdir()
    page.goto(shutil.copyfile(report[0] / "runs/report.html", tmp_path / "deeper/moved.html").as_uri())
    page.get_by_text("This song cannot be played").wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    cell = page.locator("#board1-leaderboard td:nth-child(4)").first.bounding_box()
    assert cell["x"] + cell["width"] <= 390
    page.set_viewport_size({"width": 700, "height": 800})
    page.emulate_media(media="print")
    assert page.locator("table").evaluate_all("all => all.every(one => one.getBoundingClientRect().right <= 700)")


def test_a_page_with_little_room_says_what_it_left_out(report, browser, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "_ROOM_FOR_VIEWS", 6000)
    monkeypatch.setattr(contents, "MOST_SCORES", 7 * sum(map(len, report[1][0].labels)) / 2.5)
    monkeypatch.setattr(pages, "_MOST_CELLS", 300)
    monkeypatch.setattr(pages, "_MOST_PICTURES", 2)
    succeed("report", report[0] / "runs", "--out", tmp_path / "small.html", "--columns", "roc_auc,adjusted_f1")
    text = opened(browser, tmp_path / "small.html").inner_text("body")
    for words in ("highest score of 16 frames", "of the 8 songs have a view", "more rows are left", "figures are left"):
        assert words in text
    assert "| method | adjusted F1 | ROC AUC |" in (tmp_path / "small.md").read_text()
    assert "use one frame in 3" in (tmp_path / "small.tex").read_text()
    thinned, exact = pandas.read_csv(tmp_path / "small.csv"), pandas.read_csv(report[0] / "runs/report.csv")
    assert thinned.average_precision.tolist() == exact.average_precision.tolist()
    assert thinned.average_precision_low.tolist() == pytest.approx(exact.average_precision_low.tolist(), abs=0.02)
    assert not {"vus_pr", "adjusted_f1_low"} & {*thinned}


def test_wrong_choices_are_refused_before_anything_is_written(tmp_path):
    command = ["report", ROOT / "tests/data/runs-v1", "--out", tmp_path / "page.html"]
    assert "roc_auc" in refusal(*command, "--columns", "rocauc")
    assert "No leaderboard of these runs" in refusal(*command, "--columns", "harmonic_mean")
    assert "needs --export" in refusal(*command, "--song", "x")
    assert "test song" in refusal(*command, "--song", "x", "--export", tmp_path / "files")
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex on PATH")
def test_every_table_and_figure_goes_into_an_article(report, tmp_path):
    files = report[0] / "files"
    assert len(list(files.glob("board1-song*-Speeds-Up.pdf"))) == 1
    body = [rf"\input{{{path}}}\clearpage" for path in files.glob("*.tex")]
    body += [rf"\noindent\includegraphics[width=\linewidth]{{{path}}}\par" for path in files.glob("*.pdf")]
    lines = [r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}", *body, r"\end{document}"]
    (tmp_path / "paper.tex").write_text("\n".join(lines))
    result = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, input=b"")
    log = result.stdout.decode(errors="replace")
    assert result.returncode == 0, log[-2000:]
    assert not re.findall(r"Overfull \\hbox.*|Float too large.*", log)


def test_the_best_of_each_column_is_bold(report):
    folder, runs = report
    assert rf"\textbf{{{runs[0].metrics['average_precision']:.3f}}}" in (folder / "runs/report.tex").read_text()
    assert f"| **{runs[0].metrics['average_precision']:.3f}** [" in (folder / "runs/report.md").read_text()


@given(strategies.text(strategies.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1))
def test_any_name_stays_one_cell(name):
    texts = table_texts(
        Table("t", name, [Column("a", name, is_text=True), Column("b", "b")], [[*map(cell_of, (name, 1))]])
    )
    assert [*csv.reader(io.StringIO(texts[".csv"], newline=""))][1] in ([name, "1"], [f"'{name}", "1"])
    assert [len(re.sub(r"\\.", "", line).split("|")) for line in texts[".md"].strip().split("\n")[-3:]] == [4] * 3
    bare = re.sub(r"\\[&%$#_{}]|\$\\pm\$|%\n|^%.*", "", texts[".tex"])
    assert (bare.count("&"), bare.count("{") - bare.count("}"), set(bare) & set("%$#_^~")) == (2, 0, set())


def test_a_long_name_keeps_every_letter_and_space_in_latex():
    name = "Pack/Animus No. 1 (an_unbroken_name) " + "x" * 90
    latex = table_texts(Table("t", "", [Column("a", "a", is_text=True)], [[cell_of(name)]]))[".tex"]
    assert name in latex.replace(r"\allowbreak{}", "").replace(r"\_", "_")
