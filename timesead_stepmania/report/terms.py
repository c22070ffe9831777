"""What the words in a table mean. The page prints them below each table that uses them."""

from collections.abc import Iterable

from ..features.declaration import FRAME_RATE
from ..metrics import resampling, vus

LABELS = {
    "curated": "With curated labels, a frame is anomalous where the music leaves its main tempo.",
    "paper": "With paper labels, a frame is anomalous where the chart's BPM differs from its first one.",
}

_KINDS = {
    "point": "It counts single frames.",
    "classic": "It counts whole passages, as Tatbul and others define it.",
    "adjusted": "It counts whole passages, as TimeSeAD adjusts it: one found in many pieces counts less.",
}
_PARTS = {
    "precision": "How much of what is flagged is anomalous, at the threshold with the best F1.",
    "recall": "How much of what is anomalous is flagged, at the threshold with the best F1.",
    "f1": "The harmonic mean of precision and recall, at the best threshold for these very songs.",
}
COLUMN_MEANINGS = {
    **{f"{kind}_{part}": f"{meaning} {_KINDS[kind]}" for kind in _KINDS for part, meaning in _PARTS.items()},
    "average_precision": "The mean precision over all thresholds, with the frames of all songs pooled. "
    "Guessing gives the share of anomalous frames, and 1 is perfect.",
    "roc_auc": "How often an anomalous frame scores above a normal one, in any two songs. Guessing gives 0.5.",
    "within_song_auc": "How often an anomalous frame scores above a normal one of the same song, "
    "as a mean over the songs. Guessing gives 0.5.",
    "song_auc": "How often a song or clip with an anomaly has a higher mean score than one without.",
    "song_partial_auc": "The song AUC up to 10% false alarms, scaled so that guessing gives 0.5.",
    "harmonic_mean": "The harmonic mean of every machine's AUCs and partial AUC.",
    "vus_pr": f"TSB-AD's average precision with slack around each anomaly, for a window of {vus.WINDOW_FRAMES} frames "
    f"({vus.WINDOW_FRAMES / FRAME_RATE:.0f} s of mel frames).",
    "mean_rank": "The row's place by within-song AUC, as a mean over the songs. 1 is best.",
    "beats_chance": "Whether the average precision is above that of every chance row, at p < 0.05. The test is a "
    f"one-sided paired bootstrap over at least {resampling.RESAMPLES:,} resamples of the songs, with Holm's correction "
    "for the number of methods.",
}

# By the words that stand for each in a row's name.
_IN_NAMES = {
    "used labels": "Labelled songs had a part in its weights or settings, so it is not unsupervised.",
    "sees the future": "A frame's score depends on later audio, so it could not run live.",
    "fitted on each song": "It learned from the song that it scores, without labels, and not from training songs.",
    "(flux": "It reads how much each band of the spectrogram rises, in place of the spectrogram.",
    "(rhythm": "It reads how well the music fits its main tempo, in place of the spectrogram.",
    "[reference]": "These results ship with the package, and were not run here.",
    "chance: random": "A random number for each frame. Chance rows know nothing about tempo.",
    "chance: flag everything": "The same score for every frame.",
    "chance: position in the song": "The later in its song a frame is, the higher it scores.",
    "chance: quietness": "The quieter a frame is, the higher it scores.",
}


def terms_in(names: Iterable[str]) -> dict[str, str]:
    text = "\n".join(names)
    return {words.lstrip("("): meaning for words, meaning in _IN_NAMES.items() if words in text}
