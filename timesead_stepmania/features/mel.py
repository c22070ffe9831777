"""The benchmark's mel frames: decibels below the song's peak, floored at -80 and mapped to [0, 1]."""

import numpy as np

from .declaration import HOP_SAMPLES, FeatureSet, Source, numbered
from .spectra import decibels_below_peak, mel_power

FFT_SAMPLES = 2048
BANDS = 128
FLOOR_DB = 80


def mel_frames(source: Source) -> np.ndarray:
    power = mel_power(source.blocks(), size=FFT_SAMPLES, hop=HOP_SAMPLES, bands=BANDS)
    return decibels_below_peak(power, floor=FLOOR_DB)


MEL = FeatureSet(version=1, columns=numbered("mel", BANDS), compute=mel_frames)
