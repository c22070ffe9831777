"""Scoring that skips work whose result TimeSeAD throws away. The models are TimeSeAD's, and so are the scores."""

FASTER_CLASSES: dict[str, type] = {}
