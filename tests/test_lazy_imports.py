import subprocess
import sys
from importlib import import_module
from inspect import ismodule

from timesead_stepmania.lazy_imports import _PACKAGES

SCRIPT = """
import sys
from timesead_stepmania.cli import main

sys.argv[1:] = ["run", "with", "method=kmeans", "songs={songs}", "train_windows=200"]
assert main() == 0
print("loaded:", *{{"torch._dynamo", "torch_geometric", "matplotlib.pyplot", "hmmlearn", "pyreadr"}} & set(sys.modules))
for package, names in {names}.items():
    for name in names:
        getattr(__import__(package, fromlist=[name]), name)
"""


def test_a_run_loads_little_of_timesead_yet_all_its_names_are_there(demo):
    packages = map(import_module, _PACKAGES)
    names = {
        package.__name__: [name for name, value in vars(package).items() if name[0] != "_" and not ismodule(value)]
        for package in packages
    }
    assert "GDN" in names["timesead.models.prediction"]
    names["timesead.models"] += ["generative", "other"]
    script = SCRIPT.format(songs=demo, names=names)
    assert subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1] == "loaded:"
