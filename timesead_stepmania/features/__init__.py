"""Audio to frames, and their cache. A feature set is one module with a `FeatureSet`, and one line here."""

import functools
from importlib import import_module

from ..errors import require_known
from .declaration import FeatureSet

FEATURE_SETS = {
    "mel": "mel.MEL",
    "onset": "pulse.ONSET",
    "tempogram": "pulse.TEMPOGRAM",
    "plp": "pulse.PLP",
}


@functools.cache
def feature_set(name: str) -> FeatureSet:
    require_known("feature set", name, FEATURE_SETS)
    module, _, attribute = FEATURE_SETS[name].rpartition(".")
    found: FeatureSet = getattr(import_module(f".{module}", __name__), attribute)
    return found
