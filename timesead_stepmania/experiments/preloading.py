"""The first import of the server that runs are forked from. It does the slow imports, once for all of them."""

import gc
from importlib import import_module

from ..processes import tune_own_process

tune_own_process()
for module in ("isolation", "execution", "resolving"):
    import_module(f"{__package__}.{module}")
import_module("matplotlib.backends.backend_agg")
gc.freeze()  # or each run's collector would touch, and so copy, all of the server's pages
