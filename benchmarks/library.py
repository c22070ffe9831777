"""Opening libraries: for the first time, and again."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from .timing import CLI, CORPUS, Row, best_of, run

# Both programs print the seconds beyond their imports. Ours includes starting its worker processes.
_OURS = """
import resource, sys, time
from timesead_stepmania import StepManiaDataset
started = time.perf_counter()
corpus = StepManiaDataset(sys.argv[1]).corpus
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""
_LIBROSA = """
import pathlib, sys, time, librosa, numpy
def frames(path):
    return librosa.power_to_db(librosa.feature.melspectrogram(y=librosa.load(path)[0]), ref=numpy.max)
paths = [path for path in pathlib.Path(sys.argv[1]).rglob("*") if path.suffix in (".ogg", ".mp3")]
frames(paths[0])
started = time.perf_counter()
for path in paths:
    frames(path)
print(time.perf_counter() - started)
"""


def repeated(source: Path, count: int, target: Path) -> Path:
    """Copies of the songs in `source`, each with an ID3v1 tag of its own so that no two share a cache entry."""
    folders = sorted({path.parent for path in source.rglob("*.s*")})
    for number, folder in enumerate(islice(cycle(folders), count)):
        copy = target / f"pack {number // 100}" / f"song {number}"
        copy.mkdir(parents=True)
        for path in folder.iterdir():
            shutil.copyfile(path, copy / path.name)
            if path.suffix in (".ogg", ".mp3"):
                with (copy / path.name).open("ab") as file:
                    file.write((b"TAG%d" % number).ljust(128, b"\0"))
    return target


def _open(songs: Path, cache: Path) -> tuple[float, float]:
    seconds, peak_mib = run([sys.executable, "-c", _OURS, songs], STEPMANIA_CACHE=cache).split()
    return float(seconds), float(peak_mib)


def compare_extraction(scratch: Path) -> Iterator[Row]:
    songs = repeated(CORPUS / "originals", 100, scratch / "songs")
    theirs = float(run([sys.executable, "-c", _LIBROSA, songs]))
    ours = _open(songs, scratch / "cache")[0]
    yield Row(f"first extraction, 100 songs, {os.cpu_count()} cores", ours, "a librosa loop", theirs, 2.5)


def compare_reopening(scratch: Path) -> Iterator[Row]:
    for count in (200, 2000):
        songs, cache = repeated(CORPUS / "Songs", count, scratch / f"songs {count}"), scratch / f"cache {count}"
        time.sleep(2)  # files any newer are not trusted to the index
        seconds, peak = _open(songs, cache)
        yield Row(f"first extraction, {count:,} songs (peak {peak:.0f} MiB)", seconds)
        seconds, peak = min(_open(songs, cache) for _ in range(2))
        yield Row(f"reopening {count:,} songs (peak {peak:.0f} MiB)", seconds, target=2)
    song = CORPUS / "originals" / "Mixed" / "Bouff"
    yield Row("`inspect`, whole command", best_of(3, lambda: run([*CLI, "inspect", song])), target=1)
    yield Row("`--help`, whole command", best_of(3, lambda: run([*CLI, "--help"])), target=1)
