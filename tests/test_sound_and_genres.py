import librosa
import numpy as np
import pytest
import soundfile

from timesead_stepmania import DcaseDataset, StepManiaDataset
from timesead_stepmania.studies.genres.cepstral import fit_mar, mar_excerpt, mar_vector
from timesead_stepmania.studies.genres.fusion import fuse_genres, text_features
from timesead_stepmania.studies.sound.networks import DenseAutoencoder

from .helpers import make_song, noise, refusal, runs_of, succeed


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    """Synthetic hums that throb twice a second; faulty ones also rattle at random."""
    root, random = tmp_path_factory.mktemp("dcase"), np.random.default_rng(0)
    for machine in (1, 2):
        for side, condition in (("train", "normal"), ("test", "normal"), ("test", "anomaly")):
            for clip in range(4):
                samples = noise(4 + clip / 4, 16000, seed=random.integers(1e9))[:, 0]
                samples *= 1 + 0.5 * np.sin(np.arange(len(samples)) * 4 * np.pi / 16000)
                for start in random.integers(len(samples) - 300, size=25 * (condition == "anomaly")):
                    samples[start : start + 300] += random.normal(0, 0.25, 300)
                (root / "fan" / side).mkdir(parents=True, exist_ok=True)
                soundfile.write(root / "fan" / side / f"{condition}_id_0{machine}_{clip:08}.wav", samples, 16000)
    return root


@pytest.mark.parametrize("method", ["dcase_ae", "temporal_lstm"])
def test_dcase_folders(machines, runs, method):
    dataset = [
        "dataset.name=timesead_stepmania.DcaseDataset",
        f"dataset.ds_args.path={machines}",
        "dataset.split_axis=batch",
    ]
    succeed("run", "with", f"method={method}", *dataset, "epochs=20", "threads=1")
    assert runs_of(runs)[0].json("info")["scores"]["song_auc"] > 0.95
    succeed("report")
    assert (runs / "report.html").read_text().count(">fan id_02</td>") == 1


def test_a_clips_name_gives_its_labels(machines):
    test = DcaseDataset(machines / "fan", training=False)
    assert [labels.float().mean() for _, (labels,) in test] == [1] * 8 + [0] * 8
    assert test.series_names[0] == "fan id_01/anomaly_id_01_00000000.wav"


def test_the_autoencoder_has_the_papers_size():
    assert sum(weights.numel() for weights in DenseAutoencoder(128, 5, 128, 8).parameters()) == 267_928


def test_chroma_and_mfcc_equal_librosas(tmp_path):
    samples, _ = librosa.load(make_song(tmp_path) / "song.wav")
    chroma, mfcc = (StepManiaDataset(tmp_path, features=name)[0][0][0].numpy() for name in ("chroma", "mfcc"))
    np.testing.assert_allclose(chroma, librosa.feature.chroma_stft(y=samples, tuning=0).T, atol=1e-4)
    # librosa hops by whole samples, and every fourth of our frames starts on one.
    power = librosa.feature.melspectrogram(y=samples, n_fft=662, hop_length=1323, n_mels=40)
    expected = librosa.feature.mfcc(S=librosa.power_to_db(power, ref=np.max), n_mfcc=13).T
    np.testing.assert_allclose((mfcc[::4, 1:] - 0.5) * 80 * 40**0.5, expected[:, 1:], atol=0.05)


def test_mar_recovers_a_known_process():
    random = np.random.default_rng(0)
    matrices, mixing, mean = random.normal(0, 0.1, (3, 10, 10)), random.normal(0, 0.3, (10, 10)), random.random(10)
    series = random.normal(size=(40_000, 10)) @ mixing.T
    for step in range(3, len(series)):
        series[step] += sum(matrices[lag] @ series[step - 1 - lag] for lag in range(3))
    for found, true in zip(fit_mar(series + mean), (mean, mixing @ mixing.T, matrices), strict=True):
        np.testing.assert_allclose(found, true, atol=0.08)
    assert len(mar_vector(series)) == 365
    np.testing.assert_array_equal(mar_excerpt(series), mar_vector(series[1000:3000]))


GENRES = np.repeat(["metal", "thrash", "techno", "trance", "jazz"], 30).tolist()
FAMILY = np.repeat([0, 0, 1, 1, 2], 30)


def test_genres_that_sound_alike_are_fused():
    features = np.random.default_rng(0).normal(size=(150, 6)) + 4 * np.eye(6)[FAMILY]
    fusion = fuse_genres(features, GENRES, list(map(str, range(150))))
    assert set(fusion.fused.values()) == {"metal + thrash", "techno + trance", "jazz"}
    np.testing.assert_allclose(fusion.confusion.sum(axis=1), 1)


def test_genres_that_are_described_alike_are_fused():
    random = np.random.default_rng(0)
    words = [[f"{stem}{number}" for number in range(12)] + ["song", "good"] for stem in ("riff", "synth", "swing")]
    texts = [" ".join([*random.choice(words[family], 40), f"typo{index}"]) for index, family in enumerate(FAMILY)]
    features = text_features(texts)
    assert features.shape == (150, 38)  # the typos are pruned
    assert set(fuse_genres(features, GENRES, texts).fused.values()) == {"metal + thrash", "techno + trance", "jazz"}


@pytest.mark.pictures
def test_genres_in_a_library(own_demo, runs):
    assert "Too few songs are tagged" in refusal("genres", "with", f"songs={own_demo}")
    for simfile in own_demo.glob("*/song.s*"):
        simfile.write_text(
            f"#GENRE:{'<b>Steady' if 'Steady' in simfile.parent.name else 'Other'};{simfile.read_text()}"
        )
    assert "14 of 14 songs are in the 2 genres" in succeed("genres", "with", "genre_fusion", f"songs={own_demo}").out
    succeed("run", "with", f"songs={own_demo}", "threads=1")
    succeed("report")
    page = (runs / "report.html").read_text()
    assert "<button>genre</button>" in page
    assert "&lt;b&gt;steady" in page
