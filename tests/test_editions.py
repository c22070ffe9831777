import hashlib
import json
from itertools import combinations, pairwise
from types import SimpleNamespace

import numpy as np
import pandas
import pytest
import soundfile

import timesead_stepmania as sm
from timesead_stepmania.dataset.labels import anomaly_ranges, anomaly_spans
from timesead_stepmania.dataset.settings import DatasetSettings
from timesead_stepmania.editions import building, rendering
from timesead_stepmania.editions.arranging import Voice
from timesead_stepmania.editions.pieces import SECONDS, Change, Piece, pieces
from timesead_stepmania.editions.tunes import Note, Tune, read_tune
from timesead_stepmania.experiments import reference
from timesead_stepmania.methods.registry import PAPER_METHODS
from timesead_stepmania.report.naming import settings_key
from timesead_stepmania.songs.audio import AudioFacts
from timesead_stepmania.songs.simfile import read_simfile

from .helpers import refusal, succeed


def test_every_piece_has_its_own_tune_and_fixed_labels():
    tunes = {piece.tune: read_tune(piece.tune) for piece in pieces()}
    facts, labels = AudioFacts(SECONDS * 22050, 0.0), {}
    for piece in pieces():
        sheet = read_simfile(rendering.simfile(piece, tunes[piece.tune]).encode(), ssc=False).sheet
        spans = anomaly_spans(sheet.music_tempo, facts, DatasetSettings())
        assert len(spans) == (piece.part != "Train")
        for start, end in spans:  # a change begins and ends on a half beat
            assert (
                piece.change.start_seconds - 0.4 < start < end < piece.change.start_seconds + piece.change.seconds + 0.4
            )
        labels[piece.tune] = anomaly_ranges(spans, facts, 512 / 22050, 1379)
    # If this changes, so must the edition's VERSION and its reference results.
    assert hashlib.sha256(repr(labels).encode()).hexdigest()[:16] == "71bcfb0d4422c420"
    shipped = json.loads((reference.FOLDER / "open-1.json").read_bytes())
    assert shipped["format_version"] == reference.FORMAT_VERSION
    assert sorted(shipped["songs"]) == sorted(piece.tune for piece in pieces() if piece.part == "Test")

    intervals = ([b.pitch - a.pitch for a, b in pairwise(tune.notes)] for tune in tunes.values())
    phrases = [{tuple(one[at : at + 6]) for at in range(len(one) - 6)} for one in intervals]
    assert len(phrases) == len(pieces())
    assert max(len(a & b) / min(len(a), len(b)) for a, b in combinations(phrases, 2)) <= 0.2
    assert building.sources_checksum() == building.SOURCES_CHECKSUM


def test_a_tune_is_read_as_it_is_written():
    tune = read_tune("AcaciaReel")  # an upbeat of three notes, then G2 GA BcdB in sixteenths
    assert [(note.tick, note.pitch) for note in tune.notes[:4]] == [(0, 67), (6, 67), (9, 69), (12, 71)]
    assert (tune.bars, [note.pitch for note in tune.notes[-3:]]) == (32, [62, 64, 66])


def test_the_audio_keeps_the_time_of_its_chart(monkeypatch):
    beats = [Note(12 * beat, 2, 37) for beat in range(80)]
    monkeypatch.setattr(rendering, "arrange", lambda *_: {Voice(0, True): beats})
    piece = Piece("Test", "x", 120, Change("step", 1.25, 10, 4))
    samples = rendering.perform(piece, Tune("", "", False, 1, []))
    loud = np.flatnonzero(np.abs(samples) > 0.1)
    heard = loud[np.diff(loud, prepend=-9999) > 2205] / 22050
    # From 10 s to 14 s it is played at 150 BPM.
    expected = np.concatenate([np.arange(0.5, 10, 0.5), np.arange(10, 13.9, 0.4), np.arange(14, 31.9, 0.5)])
    late = heard[np.abs(heard[:, None] - expected).argmin(axis=0)] - expected
    assert (len(samples), np.abs(late - np.median(late)).max() < 0.045, abs(np.median(late)) < 0.03) == (
        32 * 22050,
        1,
        1,
    )
    assert late.std() > 0.002


def test_a_piece_sounds_the_same_whatever_was_played_before():
    played = [rendering.perform(piece, read_tune(piece.tune)) for piece in [pieces()[205], *pieces()[199:206]]]
    np.testing.assert_array_equal(played[0], played[-1])


@pytest.fixture
def small_edition(cache, monkeypatch):
    few = [
        one
        for part, count in (("Train", 2), ("Tune", 1), ("Test", 2))
        for one in [p for p in pieces() if p.part == part][:count]
    ]
    monkeypatch.setattr(building, "pieces", lambda: few)
    monkeypatch.setattr(building, "SOURCES_CHECKSUM", building.sources_checksum())
    monkeypatch.setattr(building, "parallel", lambda *_, **__: lambda jobs: (job(*args) for job, args, _ in jobs))
    return cache / "editions/open-1"


def test_an_edition_is_built_once_and_known_by_its_pieces(small_edition, monkeypatch, tmp_path):
    test, tuning = (sm.StepManiaDataset(training=False, edition=name) for name in ("open", "open-tuning"))
    assert (len(test), len(tuning), len(test.corpus.train)) == (2, 1, 2)
    assert "synthetic open edition" in test.corpus.summary()
    assert len(sm.StepManiaDataset(small_edition, False)) == 3  # they are ordinary packs

    run = succeed("run", "with", "each_song", "method=kmeans", "edition=open", "threads=1")
    assert "tempo_shift (sees the future, used labels) [reference]" in run.out

    soundfile.write(test.songs[0].audio, np.random.default_rng(0).normal(0, 0.1, 32 * 22050), 22050)
    assert "not as they were built" in refusal("scan", "edition=open")

    # Another machine's synthesiser rounds differently.
    monkeypatch.setenv("STEPMANIA_CACHE", str(tmp_path))
    perform = rendering.perform
    monkeypatch.setattr(rendering, "perform", lambda *piece: perform(*piece) * 0.99)
    other = sm.StepManiaDataset(training=False, edition="open")
    assert other.songs[0].recording.checksum != test.songs[0].recording.checksum
    assert other.corpus.fingerprint == test.corpus.fingerprint


def test_a_report_does_not_lend_its_own_budget_or_verdict_to_the_reference_rows(small_edition, monkeypatch, runs):
    monkeypatch.setattr("timesead_stepmania.report.leaderboard.FEWEST_SONGS_TO_RESAMPLE", 2)
    succeed("run", "with", "zoo", "method=kmeans", "edition=open", "train_windows=300")
    succeed("report")
    caption = (runs / "report.md").read_text()
    assert "at most 300 training windows" in caption
    assert "budgets of their own, of 100 to 10,000 training windows" in caption
    budgets = pandas.read_csv(runs / "report.csv").set_index("method").budget
    assert budgets["timesnet (flux, sees the future) [reference]"].startswith("at most 400 training windows")
    assert "No method run here is significantly better" in (runs / "report.html").read_text()


def test_an_edition_is_refused_with_other_songs_or_without_its_sources(cache, demo, monkeypatch):
    assert "not both" in refusal("run", "with", "edition=open", f"songs={demo}")
    assert "its own songs" in refusal("run", "with", "edition=open", "controlled=True")
    monkeypatch.setattr(building, "SOURCES_CHECKSUM", "other")
    assert 'pip install ".[open]"' in refusal("scan", "edition=open")


@pytest.mark.parametrize(
    ("results", "words"),
    [
        ("open-1", ["paper"]),
        ("corpus-1", ["paper"]),
        ("open-1-every-32", ["zoo", "features=flux"]),
        ("corpus-1-every-32", ["zoo"]),
    ],
)
def test_reference_rows_have_todays_settings_or_they_would_count_twice(tmp_path, results, words):
    rows = json.loads((reference.FOLDER / f"{results}.json").read_bytes())["rows"]
    shipped = {(row["name"].split()[0], row["settings"]) for row in rows}
    for method in PAPER_METHODS:
        file = tmp_path / f"{method}.json"
        succeed("run", "save_config", "with", *words, f"method={method}", "edition=open", f"config_filename={file}")
        config = json.loads(file.read_bytes())
        assert (method, settings_key(SimpleNamespace(json={"config": config}.get))) in shipped
