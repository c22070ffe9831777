"""Import only the part of TimeSeAD that is used. Its packages import all their modules, which takes seconds."""

import ast
import sys
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from typing import Any

import lazy_loader

# Between them, these pull in torch's compiler, torch_geometric, pyplot, hmmlearn and the readers of other datasets.
_PACKAGES = {"timesead.data", "timesead.utils", "timesead.models"} | {
    f"timesead.models.{name}" for name in ("baselines", "layers", "prediction", "reconstruction")
}


def defer_timeseads_imports() -> None:
    """Every name is still there, and is loaded at its first use. A user's own Python is left as it is."""
    sys.meta_path.insert(0, _Finder())


class _Finder(MetaPathFinder):
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if spec := PathFinder.find_spec(name, path) if name in _PACKAGES else None:
            spec.loader = _Loader(name, str(spec.origin))
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, package: Any) -> None:
        tree = ast.parse(self.get_data(self.path))
        imports = [node for node in tree.body if isinstance(node, ast.ImportFrom) and node.level == 1]
        members = {node.module: [alias.name for alias in node.names] for node in imports if node.module}
        modules = [*members, *(alias.name for node in imports if not node.module for alias in node.names)]
        package.__getattr__, package.__dir__, package.__all__ = lazy_loader.attach(self.name, modules, members)
        tree.body = [node for node in tree.body if node not in imports]
        exec(compile(tree, self.path, "exec"), vars(package))
