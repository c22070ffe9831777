import functools
import hashlib
import http.server
import json
import shutil
import threading
import zlib

import numpy as np
import pandas
import pytest
from sklearn.metrics import roc_auc_score

from timesead_stepmania import StepManiaDataset
from timesead_stepmania.report.formats import spreadsheet_text

from .helpers import ROOT, SMALL, make_song, refusal, runs_of, succeed


def test_stored_runs_are_enough(own_demo, runs):
    succeed("run", "with", f"songs={own_demo}", *SMALL)
    shutil.rmtree(own_demo)
    succeed("report")
    assert "need the songs, which are not at hand" in (runs / "report.html").read_text()


@pytest.mark.pictures
def test_runs_of_format_1_still_open(tmp_path):
    """The folder was written by the first release, on synthetic songs, and must never be regenerated."""
    succeed("report", ROOT / "tests/data/runs-v1", "--out", tmp_path / "old.html")
    table = pandas.read_csv(tmp_path / "old.csv").set_index("method")
    stored = runs_of(ROOT / "tests/data/runs-v1")[0].json("info")
    assert table.average_precision["wmd_ad"] == pytest.approx(stored["scores"]["average_precision"])
    assert 0 < table.vus_pr["wmd_ad"] < 1


@pytest.mark.parametrize(("method", "asked", "used"), [("kmeans", 256, 256), ("lstm_ae", None, 128)])
def test_a_run_of_format_1_shows_the_batches_that_it_had_then(tmp_path, method, asked, used):
    folder = shutil.copytree(next((ROOT / "tests/data/runs-v1").iterdir()), tmp_path / "run")
    (folder / "config.json").write_text((folder / "config.json").read_text().replace("wmd_ad", method))
    (run,) = runs_of(tmp_path)
    assert run.json("config")["score_batch_size"] == asked
    assert run.json("method")["test_batches"]["batch_size"] == used


def test_the_tables_do_not_overwrite_a_manuscript(tmp_path):
    (tmp_path / "paper.tex").write_text("mine")
    assert "would be overwritten" in refusal("report", ROOT / "tests/data/runs-v1", "--out", tmp_path / "paper.html")
    assert (tmp_path / "paper.tex").read_text() == "mine"


def test_nothing_to_report(runs):
    assert "There are no runs" in refusal("report")


def test_formulas_stay_text():
    assert [*map(spreadsheet_text, ["=1+1", " @x", "a=b", -1.5])] == ["'=1+1", "' @x", "a=b", -1.5]


def test_the_analysis_of_a_known_library(tmp_path):
    make_song(tmp_path / "steady")
    make_song(tmp_path / "late", "#BPMS:0=120,16=180;")
    make_song(tmp_path / "later", "#BPMS:0=120,18=180;")
    analysis = json.loads(succeed("analyze", tmp_path, "--json").out)
    findings = {finding["flaw"]: finding for finding in analysis["findings"]}
    assert findings["High anomaly density"]["value"] == pytest.approx(0.15, abs=0.003)
    assert findings["Positional bias"]["value"] == pytest.approx(0.8, abs=0.01)
    assert sorted(analysis["lengths_seconds"]) == pytest.approx([1, 2], abs=0.03)
    present = [flaw for flaw, finding in findings.items() if finding["present"]]
    assert present == ["High anomaly density", "Positional bias", "Constant features"]  # the last is the test tone


@pytest.fixture
def pair(tmp_path):
    make_song(tmp_path / "Songs" / "steady", seconds=2)
    make_song(tmp_path / "Songs" / "changing", "#BPMS:0=120,4=180;", seconds=3)
    return tmp_path / "Songs"


@pytest.mark.parametrize("kind", ["timeeval", "npz"])
def test_exports(pair, tmp_path, kind):
    out = tmp_path / "out"
    succeed("export", pair, "--format", kind, "--out", out)
    (frames,), (labels,) = StepManiaDataset(pair, training=False)[0]
    if kind == "timeeval":
        (entry,) = pandas.read_csv(out / "datasets.csv").itertuples()
        assert (entry.length, entry.dimensions, len(pandas.read_csv(out / entry.train_path))) == (130, 128, 87)
        table = pandas.read_csv(out / entry.test_path, index_col="timestamp")
        found = table.iloc[:, :-1], table.is_anomaly
    else:
        found = [np.load(out / "test/001.npz")[name] for name in "xy"]
    np.testing.assert_allclose(found[0], frames, atol=1e-6)
    np.testing.assert_array_equal(found[1], labels)
    assert "not an empty folder" in refusal("export", pair, "--format", kind, "--out", out)


def test_a_tsb_ad_export_does_not_give_its_test_rows_away(pair, tmp_path):
    assert "Two must remain" in refusal("export", pair, "--format", "tsb-ad", "--out", tmp_path / "none")
    for name, bpms in {"x": "0=120,60=180,75=120", "y": "0=120,110=180", "z": "0=180,15=120"}.items():
        make_song(pair / name, f"#BPMS:{bpms};", seconds=60)
    succeed("export", pair, "--format", "tsb-ad", "--out", out := tmp_path / "out")
    tuning, rest = (pandas.read_csv(out / f"File_List/TSB-AD-M-{kind}.csv").file_name for kind in ("Tuning", "Eva"))
    assert (len(tuning), len({*tuning, *rest})) == (1, 3)
    for name in (*tuning, *rest):
        table, training = pandas.read_csv(out / "TSB-AD-M" / name), int(name.split("_")[-3])
        (frames,), (labels,) = StepManiaDataset(pair, training=False)[int(name[:3]) - 1]
        opening = int(labels.argmin())  # z's first 5 s move to its end
        np.testing.assert_allclose(table, np.roll(np.column_stack([frames, labels]), -opening, 0), atol=1e-6)
        assert name.endswith(f"_1st_{table.Label.idxmax()}.csv")
        assert not table.Label[:training].any()
        assert roc_auc_score(table.Label, table.index >= training) <= 0.55


class Handler(http.server.SimpleHTTPRequestHandler):
    def copyfile(self, source, target):
        target.write(source.read(1000 if "cut" in self.path else -1))

    def log_message(self, *_):
        pass


def test_fetch(pair, tmp_path):
    archive = shutil.make_archive(tmp_path / "pack", "zip", pair)
    checksum = hashlib.sha256((tmp_path / "pack.zip").read_bytes()).hexdigest()
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, out = f"http://127.0.0.1:{server.server_port}/pack.zip", ["--out", tmp_path / "packs"]
        assert "needs --checksum" in refusal("fetch", url, *out)
        assert "Could not download" in refusal("fetch", f"{url}?cut", "--checksum", checksum, *out)
        assert "404" in refusal("fetch", f"{url}.gone", "--checksum", checksum, *out)
        assert "does not match" in refusal("fetch", url, "--checksum", "0" * 64, *out)
        assert list((tmp_path / "packs").iterdir()) == []
        assert "Terms:" in succeed("fetch", url, "--checksum", f"sha256:{checksum}", *out).out
        assert "another checksum" in refusal("fetch", url, "--checksum", "0" * 64, *out)
        server.shutdown()
    assert StepManiaDataset(tmp_path / "packs").corpus.fingerprint == StepManiaDataset(archive).corpus.fingerprint


def report_of(runs, *all_settings):
    for settings in all_settings:
        succeed("run", "with", *SMALL, *settings)
    succeed("report")
    return pandas.read_csv(runs / "report.csv").dropna(subset="run")


def test_rows_name_the_settings_that_differ(demo, runs):
    changes = ["detector_params.k=20", "detector_params.k=5", "split_seed=3", "detector_params.k=5 score_batch_size=99"]
    table = report_of(runs, *([f"songs={demo}", *change.split()] for change in changes))
    assert table.dataset.nunique() == 1
    assert dict(zip(table.method, table.run, strict=True)) == {
        "kmeans [k=20, split_seed=0]": runs_of(runs)[0].id,
        "kmeans [k=20, split_seed=3]": runs_of(runs)[2].id,
        "kmeans [k=5, split_seed=0]": runs_of(runs)[3].id,  # the later of two, whose batches change no score
    }


def test_titles_name_what_differs_between_datasets(tmp_path, runs):
    for library in ("one/Songs", "other/Songs"):
        for name, tags in {"a": "", "b": "", "c": ",2=180"}.items():
            make_song(
                tmp_path / library / name,
                f"#BPMS:0=120{tags};",
                seconds=3,
                seed=zlib.crc32(f"{library}{name}".encode()),
            )
    (tmp_path / "few.txt").write_text("a\nc")
    changes = ["seed=0", "tolerance=0.031", "count_stops=True", f"song_list={tmp_path / 'few.txt'}"]
    table = report_of(
        runs, *([f"songs={tmp_path / 'one/Songs'}", one] for one in changes), [f"songs={tmp_path}/other/Songs"]
    )
    assert table.method.tolist() == ["kmeans"] * 5
    assert [title.partition("left out ")[2] for title in table.dataset] == [
        "[songs=other/Songs]",
        "[songs=one/Songs, song_list=few.txt]",
        "[songs=one/Songs, count_stops=True]",
        "[songs=one/Songs, tolerance=0.031]",
        "[songs=one/Songs]",
    ]


def test_other_training_songs_make_another_table(own_demo, runs):
    report_of(runs, [f"songs={own_demo}"])
    shutil.rmtree(own_demo / "Steady 104")
    table = report_of(runs, [f"songs={own_demo}", "method=wmd_ad"])
    assert [title.split()[5] for title in table.dataset] == ["8", "9"]
