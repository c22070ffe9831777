"""Detectors that the tests name as a user would, to misbehave on cue."""

import os
import signal
import time
from pathlib import Path

import numpy as np

from timesead_stepmania.methods.whole_song import WholeSongDetector


class Scripted(WholeSongDetector):
    def __init__(self, band=0, act="", gate=None):
        super().__init__()
        self.band, self.act, self.gate = band, act, gate

    def fit(self, dataset):
        if self.act == "raise":
            raise RuntimeError("as scripted")
        if self.act == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.act == "hoard":
            self.hoard = np.ones(200_000_000)
        if self.act in ("hang", "hoard"):
            time.sleep(100)
        # From band 2 on, it waits until the test removes the gate.
        while self.gate and self.band >= 2 and Path(self.gate).exists():
            Path(f"{self.gate}.reached").write_text(str(os.getpid()))
            time.sleep(0.05)

    def score_song(self, frames):
        return frames[:, 10 * self.band] * (np.nan if self.act == "nan" else 1)
