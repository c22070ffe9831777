"""DCASE task 2 on synthetic clips. The expected figures are scikit-learn's, on clips chosen by their names."""

import csv
import re
import zlib

import librosa
import numpy as np
import pytest
import soundfile
from scipy.stats import hmean
from sklearn.metrics import roc_auc_score

import timesead_stepmania as sm
from timesead_stepmania.methods.recipe import Recipe

from .helpers import noise, refusal, runs_of, succeed


def write_clips(folder, name, gains):
    folder.mkdir(parents=True, exist_ok=True)
    for number, gain in enumerate(gains):
        path = folder / f"{name}_{number:04}.wav"
        soundfile.write(
            path, gain * noise(1, 16000, seed=zlib.crc32(f"{folder.parent.name}{path.name}".encode())), 16000
        )


def arguments(path):
    dataset = [
        "dataset.name=timesead_stepmania.DcaseDataset",
        f"dataset.ds_args.path={path}",
        "dataset.split_axis=batch",
    ]
    return ["run", "with", "method=kmeans", "detector_params.k=1", "threads=1", *dataset]


def expected(run, pattern, **options):
    clips = [pair for pair in zip(run.song_names, run.scores, strict=True) if re.search(pattern, pair[0])]
    return roc_auc_score(["anomaly" in name for name, _ in clips], [scores.mean() for _, scores in clips], **options)


def test_machines_that_each_give_1_give_1(tmp_path, runs, monkeypatch):
    """Faults are only louder. A faulty fan is as loud as a sound pump, and id_02 is always further from its model."""
    for machine, level in (("fan", 0.1), ("pump", 0.8)):
        write_clips(tmp_path / machine / "train", "normal_id_01", [level] * 3)
        for number, normal, faulty in (("01", 1, 1.5), ("02", 2, 4)):
            write_clips(tmp_path / machine / "test", f"normal_id_{number}", [level * normal] * 2)
            write_clips(tmp_path / machine / "test", f"anomaly_id_{number}", [level * faulty] * 2)
    heard = []

    def fit_detector(self, data, network, fit=Recipe.fit_detector):
        heard.append([round(float(data.series[index][0][0].mean()), 1) for index in range(len(data.series))])
        return fit(self, data, network)

    monkeypatch.setattr(Recipe, "fit_detector", fit_detector)
    assert re.search(r"pump mean +1.000 +1.000", succeed(*arguments(tmp_path)).out)
    assert [(len(levels), len(set(levels))) for levels in heard] == [(3, 1), (3, 1)]
    run = sm.load_run(runs_of(runs)[0].folder)
    assert (run.metrics["song_auc"], run.metrics["song_partial_auc"], run.metrics["roc_auc"]) == (1, 1, 1)
    assert expected(run, "") < 0.8  # pooled
    assert "harmonic_mean" not in run.metrics
    with pytest.raises(sm.StepManiaError, match="each type of machine had its own"):
        run.score_audio(tmp_path / "fan/test/normal_id_01_0000.wav")

    succeed("report")
    assert "fan id_021.0001.000" in re.sub("<[^>]*>", "", (runs / "report.html").read_text())
    assert float(next(csv.DictReader((runs / "report.csv").read_text().splitlines()))["vus_pr"]) == pytest.approx(1)


def write_domains(root, test_folder):
    random = np.random.default_rng(0)
    write_clips(root / "train", "section_00_source_train_normal", [0.3] * 3)
    for section in ("00", "01"):
        for domain, shift in (("source", 0), ("target", 0.2)):
            for condition, lowest in (("normal", 0.4), ("anomaly", 0.55)):
                gains = lowest + shift + 0.4 * random.random(4)
                write_clips(root / test_folder.format(domain), f"section_{section}_{domain}_test_{condition}", gains)


def test_since_2022_each_domain_is_set_against_all_anomalies(tmp_path, runs):
    write_clips(tmp_path / "test", "section_00", [1])
    write_clips(tmp_path / "train", "section_00_source_train_normal", [0.3])
    assert "test_rename/" in refusal(*arguments(tmp_path))
    write_domains(tmp_path, "test_rename")
    succeed(*arguments(tmp_path))
    run = sm.load_run(runs_of(runs, status="COMPLETED")[0].folder)
    aucs = [expected(run, f"/section_0{n}_({domain}|.*anomaly)") for n in "01" for domain in ("source", "target")]
    partial = [expected(run, f"/section_0{n}", max_fpr=0.1) for n in "01"]
    found = [run.metrics[name] for name in ("song_auc", "song_partial_auc", "harmonic_mean")]
    assert found == pytest.approx([np.mean(aucs), np.mean(partial), hmean(aucs + partial)])
    np.testing.assert_allclose(
        run.score_audio(tmp_path / "test_rename" / run.song_names[0].split("/")[1]), run.scores[0]
    )


def test_in_2021_each_domain_is_ranked_alone(tmp_path, runs):
    write_domains(tmp_path, "{}_test")
    succeed(*arguments(tmp_path))
    run = sm.load_run(runs_of(runs)[0].folder)
    parts = [f"/section_0{n}_{domain}" for n in "01" for domain in ("source", "target")]
    values = [expected(run, part, max_fpr=most) for part in parts for most in (None, 0.1)]
    assert run.metrics["harmonic_mean"] == pytest.approx(hmean(values))


def test_a_machine_needs_training_clips_and_both_conditions(tmp_path):
    write_clips(tmp_path / "fan/train", "normal_id_01", [1])
    write_clips(tmp_path / "pump/test", "normal_id_01", [1])
    assert "pump has test clips, but none to train on" in refusal(*arguments(tmp_path))
    write_clips(tmp_path / "pump/train", "normal_id_01", [1])
    assert "pump id_01 has no anomalous test clips" in refusal(*arguments(tmp_path))


def test_the_frames_are_the_baselines_decibels(tmp_path):
    write_clips(tmp_path / "train", "normal_id_01", [1, 0.1])
    for index, ((frames,), _) in enumerate(sm.DcaseDataset(tmp_path)):
        samples, rate = soundfile.read(tmp_path / f"train/normal_id_01_{index:04}.wav")
        power = librosa.feature.melspectrogram(y=samples, sr=rate, n_fft=1024, hop_length=512)
        # Our longer FFT adds a constant, and resampling dulls the top bands.
        difference = (frames.numpy() * 130 - 90 - 10 * np.log10(power.T) - 20 * np.log10(1408 / 1024))[:, :124]
        assert np.abs(difference).mean() < 0.2
