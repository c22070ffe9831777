import av
import librosa
import numpy as np
import pytest
import soundfile

from timesead_stepmania import StepManiaDataset
from timesead_stepmania.errors import SongError
from timesead_stepmania.features.recording import LiveSource
from timesead_stepmania.songs import audio
from timesead_stepmania.songs.audio import Decoder
from timesead_stepmania.songs.stores import Store

from .helpers import make_song, noise

ID3 = b"ID3\x03\0\0\0\0\x01\0" + bytes(128)
FORMATS = {
    "wav": {"format": "WAV"},
    "24-bit wav": {"format": "WAV", "subtype": "PCM_24"},
    "8-bit wav": {"format": "WAV", "subtype": "PCM_U8"},
    "flac": {"format": "FLAC"},
    "vorbis": {"format": "OGG"},
    "opus": {"format": "OGG", "subtype": "OPUS"},
    "vbr mp3": {"format": "MP3", "bitrate_mode": "VARIABLE", "compression_level": 0.3},
    "cbr mp3": {"format": "MP3", "bitrate_mode": "CONSTANT", "compression_level": 0.3},
}


def decode(path):
    return np.concatenate(list(Decoder(Store(), path)))


def librosa_decibels(path):
    return librosa.power_to_db(librosa.feature.melspectrogram(y=librosa.load(path)[0]), ref=np.max).T


def write(path, kind, rate=48000, channels=2):
    soundfile.write(path, noise(4, rate, channels=channels), rate, **FORMATS[kind])
    return path


@pytest.mark.parametrize(
    ("kind", "rate", "channels"),
    [
        *((kind, 48000, 2) for kind in FORMATS if kind != "opus"),
        ("wav", 8000, 1),
        ("flac", 96000, 8),
        ("vorbis", 22050, 6),
    ],
)
def test_mel_frames_equal_librosas_whatever_the_extension(tmp_path, kind, rate, channels):
    path = write(tmp_path / "song.ogg", kind, rate, channels)
    frames = LiveSource(Decoder(Store(), path)).features("mel")
    np.testing.assert_allclose(frames * 80 - 80, librosa_decibels(path), atol=0.05)


def test_real_files_equal_librosas(corpus):
    for training in (True, False):
        dataset = StepManiaDataset(corpus / "originals", training)
        for song, ((frames,), _) in zip(dataset.songs, dataset, strict=True):
            np.testing.assert_allclose(frames * 80 - 80, librosa_decibels(song.audio), atol=0.05)


def test_opus_and_mp4_keep_their_time(tmp_path):
    samples = noise(4, 48000) / 50
    samples[96000:96100, 0] += np.hanning(100) * 0.9
    soundfile.write(tmp_path / "a", samples, 48000, **FORMATS["opus"])
    with av.open(tmp_path / "b", "w", "mp4") as container:
        stream = container.add_stream("aac", 48000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples.T), "fltp", "mono")
        frame.sample_rate, frame.pts = 48000, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    for name in "ab":
        assert np.argmax(decode(tmp_path / name)) / 22050 == pytest.approx(2.001, abs=0.002)


@pytest.mark.parametrize("kind", FORMATS)
def test_id3_tags_change_nothing(tmp_path, kind):
    path = write(tmp_path / "clean", kind)
    (tmp_path / "tagged").write_bytes(ID3 + path.read_bytes() + b"TAG" + bytes(125))
    np.testing.assert_array_equal(decode(tmp_path / "tagged"), decode(path))


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("kept", [0.02, 0.5, 0.9])
def test_truncated_audio_is_refused(tmp_path, kind, kept):
    path = write(tmp_path / "song", kind)
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * kept)])
    with pytest.raises(SongError, match="song is truncated"):
        decode(path)


@pytest.mark.parametrize("kind", ["vorbis", "flac", "cbr mp3"])
def test_a_hole_in_the_middle_is_refused(tmp_path, kind):
    path = write(tmp_path / "song", kind)
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 6000] = bytes(6000)
    path.write_bytes(data)
    with pytest.raises(SongError, match="damaged"):
        decode(path)


@pytest.mark.parametrize(
    ("samples", "cause"), [(np.zeros(0), "empty"), (np.zeros(9000), "silent"), (np.full(9000, np.nan), "not finite")]
)
def test_audio_without_music_is_refused(tmp_path, samples, cause):
    soundfile.write(tmp_path / "song.wav", samples, 22050, "FLOAT")
    with pytest.raises(SongError, match=cause):
        decode(tmp_path / "song.wav")


def test_a_playlist_is_not_followed(tmp_path):
    write(tmp_path / "other.wav", "wav")
    (tmp_path / "song.ogg").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(SongError, match="not Vorbis"):
        decode(tmp_path / "song.ogg")


def test_audio_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(audio, "MAX_AUDIO_SECONDS", 3)
    with pytest.raises(SongError, match="longer than the limit"):
        decode(write(tmp_path / "song", "flac"))


@pytest.mark.parametrize(
    ("kind", "lead_in", "first"), [("wav", 0, 173), ("vbr mp3", 1105, 172), ("cbr mp3", 2257, 171)]
)
def test_labels_allow_for_the_mp3_lead_in(tmp_path, kind, lead_in, first):
    make_song(tmp_path, "#BPMS:0=120,8=150;", audio=None)
    soundfile.write(tmp_path / "song.mp3", noise(6, 44100), 44100, **FORMATS[kind])
    (song,) = StepManiaDataset(tmp_path, training=False).songs
    assert song.facts.lead_in_seconds == pytest.approx(lead_in / 44100)
    assert song.anomalies == [(first, 259)]  # 4 s is frame 172.27


def test_an_mp3_from_an_encoder_that_ffmpeg_does_not_know_is_trimmed_too(tmp_path):
    path = write(tmp_path / "known", "vbr mp3")
    (tmp_path / "unknown").write_bytes(path.read_bytes().replace(b"LAME", b"L3.9", 1))
    np.testing.assert_allclose(decode(tmp_path / "unknown"), decode(path), atol=1e-5)


@pytest.mark.parametrize("kind", ["WAV", "FLAC"])
def test_a_title_that_is_not_utf_8_changes_nothing(tmp_path, kind):
    with soundfile.SoundFile(tmp_path / "clean", "w", 22050, 1, format=kind) as file:
        file.title = "@title"
        file.write(np.sin(np.arange(22050)) / 2)
    clean = (tmp_path / "clean").read_bytes()
    (tmp_path / "legacy").write_bytes(clean.replace(b"@title", "さくら".encode("shift_jis")))
    assert b"@title" in clean
    np.testing.assert_array_equal(decode(tmp_path / "legacy"), decode(tmp_path / "clean"))
