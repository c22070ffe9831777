"""The sacred shell around our experiments: it reads settings into layers, and records what their plan does."""

import copy
import json
import logging
import os
import pdb
import sys
import tempfile
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from docopt import DocoptExit, docopt
from sacred import Experiment
from sacred.commands import help_for_command
from sacred.config import chain_evaluate_config_scopes
from sacred.dependencies import PackageDependency

from ..compiled import redirect_numba_cache
from ..errors import StepManiaError, require_known
from ..nested import described
from ..objects import allow_imports_from_here
from ..outputs import write_outputs
from ..provenance import Code
from ..storage import runs_folder
from .layers import Layer, checked_layer, split_words
from .presets import find_preset, read_preset, shipped_presets
from .store.address import URL_VARIABLE, MongoAddress
from .store.files import FolderObserver, LiveRun
from .store.mongo import LiveMirror
from .store.stored import FORMAT_VERSION, StoredRun, new_run_id

_SACRED_LOGGER = logging.getLogger("timesead_stepmania.sacred")


@dataclass(frozen=True)
class Plan:
    """An experiment with its settings resolved."""

    name: str
    config: Mapping[str, Any]
    execute: Callable[[LiveRun], float | None]
    code: Code = field(default_factory=Code)


class Command(Experiment):
    """`plan` gets the layers and any `--name`. `warm_up` may start slow work before that, if a run is to follow."""

    path: str
    base_dir: str
    logger: Any

    def __init__(
        self,
        name: str,
        doc: str,
        defaults: Mapping[str, Any],
        plan: Callable[[list[Layer], str | None], Plan],
        warm_up: Callable[[list[Layer]], None] = lambda _: None,
    ) -> None:
        super().__init__(name, interactive=True, save_git_info=False)
        self.doc, self.defaults, self._plan, self._warm_up = doc, defaults, plan, warm_up
        self.logger, self.mainfile, self.sources, self.dependencies = _SACRED_LOGGER, None, set(), set()
        for preset, path in shipped_presets().items():
            if (settings := read_preset(path)).keys() <= defaults.keys():
                self.add_named_config(preset, settings)

    def run_arguments(self, arguments: Sequence[str]) -> LiveRun | None:
        """sacred's command line, except that errors are raised instead of printed with a traceback."""
        program, commands = f"timesead-stepmania {self.path}", dict(self.gather_commands())
        _, usage, grammar = self.get_usage(os.path.join(self.base_dir, program))
        try:
            options = docopt(grammar, list(arguments), default_help=False)
        except DocoptExit:  # its message would repeat the arguments, and one may hold a password
            raise StepManiaError(f"Usage: {program} [COMMAND] with NAME=VALUE ... [options]; see --help.") from None
        if "=" in (command := options["COMMAND"] or "main"):
            raise StepManiaError(f"Settings come after the word `with`: {program} with NAME=VALUE ...")
        require_known("command", command, ["main", *commands])
        if options["help"] or options["--help"]:
            print(help_for_command(commands[command]) if command in commands else usage.replace("'", ""))
            return None
        try:
            return self.run(command, *split_words(options["UPDATE"]), options=options)
        except Exception as error:
            if options["--debug"] or options["--pdb"]:
                traceback.print_exc()
            if options["--pdb"]:
                pdb.post_mortem((error.__cause__ or error).__traceback__)
            raise

    def run_commandline(self, argv: Sequence[str] | None = None) -> LiveRun | None:
        return self.run_arguments((argv or sys.argv)[1:])

    def run(
        self,
        command_name: str | None = None,
        config_updates: Mapping[str, Any] | None = None,
        named_configs: Sequence[str] = (),
        info: Any = None,
        meta_info: Mapping[str, Any] | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> LiveRun:
        redirect_numba_cache()
        allow_imports_from_here()
        command, typed, options = command_name or "main", dict(config_updates or {}), dict(options or {})
        for option in filter(options.get, ("--queue", "--priority", "--enforce_clean")):
            raise StepManiaError(f"{option} does not apply: runs start at once, and are stored with their sources.")
        saved_as = Path(typed.pop("config_filename", "config.json")) if command == "save_config" else None
        added = chain_evaluate_config_scopes(self.configurations)[0]  # by a program, with sacred's `add_config`
        files = [checked_layer(read_preset(path), self.defaults, path) for path in map(find_preset, named_configs)]
        layers = [checked_layer(added, self.defaults), *files, checked_layer(typed, self.defaults)]

        # Taken out here, so that sacred never stores the URL.
        url = options.pop("--mongo_db", None) or os.environ.get(URL_VARIABLE)
        mongo = MongoAddress.parse(url) if url and command == "main" and not options.get("--unobserved") else None
        if mongo:
            mongo.require_writable()
        if command == "main":
            self._warm_up(layers)
        plan = self._plan(layers, options.get("--name"))
        if saved_as:
            _save_config(plan.config, saved_as)
        meta = {**(meta_info or {}), "named_configs": list(named_configs), "config_updates": described(typed)}
        return self.carry_out(plan, command, mongo, meta, options, info)

    def carry_out(
        self, plan: Plan, command: str, mongo: MongoAddress | None, meta: Any, options: Any, info: Any = None
    ) -> LiveRun:
        is_stored = command == "main" and not (options.get("--unobserved") or plan.config.get("dry_run"))
        if command == "main" and not (plan.config["songs"] or plan.config.get("dataset") or plan.config.get("edition")):
            raise StepManiaError(
                "No songs were given. Add songs=PATH: a Songs folder, a pack, one song or a zip. Or try edition=open."
            )
        with ExitStack() as stack:
            runs = options.pop("--file_storage", None) or runs_folder((plan.config["songs"] or ()) if is_stored else ())
            if options.get("--unobserved"):  # the runs of a benchmark or a search pass their scores on in files
                runs = stack.enter_context(tempfile.TemporaryDirectory())
            run_id = str(options.get("--id") or new_run_id())
            folder = Path(runs, run_id).absolute()
            observer, has_started = FolderObserver(folder), False

            def main(_run: LiveRun) -> float | None:
                nonlocal has_started
                has_started, _run.folder, _run.mongo = True, folder, mongo
                with observer.recording(_run):
                    return plan.execute(_run)

            def save_config() -> None:
                """Done already, since sacred's would replace any file and sort the pipeline's steps."""

            meta = {"parent": None, **meta, "format_version": FORMAT_VERSION, "kind": self.path}
            meta |= {"run_id": run_id, "pid": os.getpid()}
            name = options.get("--name") or " / ".join(filter(None, [plan.name, _library_name(plan.config)]))
            options |= {"--id": run_id, "--name": name, "--unobserved": not is_stored}
            options["--capture"] = options.get("--capture") or "sys"
            _SACRED_LOGGER.setLevel(logging.CRITICAL)  # its messages repeat ours; --loglevel shows them
            try:
                shell = self._shell(plan)
                shell.observers += [observer, *([LiveMirror(mongo, folder)] if mongo else [])]
                shell.command(save_config)
                shell.main(main)
                run: Any = Experiment.run(shell, command, None, (), info, meta, options)
            except OSError as error:
                if isinstance(error, BrokenPipeError):
                    raise
                raise StepManiaError(f"Cannot store the run: {error.filename or folder}: {error.strerror}.") from error
            except (KeyError, ValueError) as error:
                if has_started:
                    raise
                raise StepManiaError(f"Cannot use these settings: {error}") from None
        if is_stored and StoredRun.read(folder).status != "COMPLETED":  # sacred only warns when an observer fails
            raise StepManiaError(f"The run ended, but could not be stored whole in {folder}. Is the disk full?")
        self.current_run = run
        return run

    def _shell(self, plan: Plan) -> Any:
        """A copy for one run, with whatever observers and hooks a program has added."""
        shell = copy.copy(self)
        for name in ("observers", "sources", "dependencies", "commands", "captured_functions"):
            setattr(shell, name, copy.copy(getattr(self, name)))
        shell.configurations, shell.base_dir = [], os.getcwd()
        shell.add_config(described(plan.config))
        for path in filter(Path.is_file, plan.code.modules.values()):
            shell.add_source_file(str(path))
        shell.dependencies |= {PackageDependency(*package) for package in plan.code.versions().items()}
        return shell


def _library_name(config: Mapping[str, Any]) -> str:
    """With the folder above, since most are called Songs, but never with the user's name."""
    paths = [*map(Path, config["songs"] or ())]
    folders = [f"{'~' if path.parent == Path.home() else path.parent.name}/{path.name}" for path in paths]
    return ", ".join(folders[:2]) + (f" and {len(folders) - 2} more" if folders[2:] else "")


def _save_config(config: Mapping[str, Any], path: Path) -> None:
    require_known("kind of settings file", path.suffix, (".json", ".yml", ".yaml"))
    plain = described(config)
    write_outputs(
        {path: json.dumps(plain, indent=2) if path.suffix == ".json" else yaml.safe_dump(plain, sort_keys=False)}
    )
