"""Shared by the comparisons."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

CORPUS = Path(os.environ.get("STEPMANIA_CORPUS") or Path(__file__).parents[2] / "shared" / "corpus")
CLI = [sys.executable, "-m", "timesead_stepmania"]


@dataclass(frozen=True)
class Row:
    """With a rival, `target` is the least ratio of its time to ours; without, the most seconds."""

    work: str
    seconds: float
    against: str = ""
    their_seconds: float | None = None
    target: float | None = None

    def cells(self) -> list[str]:
        if self.their_seconds is None:
            verdict = "" if self.target is None else "met" if self.seconds < self.target else "MISSED"
            return [
                self.work,
                f"{self.seconds:.3g} s",
                "",
                "",
                "",
                f"{self.target:g} s" if self.target else "",
                verdict,
            ]
        ratio = self.their_seconds / self.seconds
        verdict = "" if self.target is None else "met" if ratio >= self.target else "MISSED"
        times = [
            f"{self.seconds:.3g} s",
            self.against,
            f"{self.their_seconds:.3g} s",
            f"{ratio:,.{1 if ratio < 100 else 0}f}x",
        ]
        return [self.work, *times, f"{self.target:,g}x" if self.target else "", verdict]


def best_of(repeats: int, work: Callable[[], object]) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def run(command: Sequence[object], **environment: object) -> str:
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    result = subprocess.run(list(map(str, command)), env=variables, capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError(f"{command} failed:\n{result.stderr[-3000:]}")
    return result.stdout
