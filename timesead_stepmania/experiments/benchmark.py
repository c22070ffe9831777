"""The sacred experiment `benchmark`: several methods, one table for each label set. It resumes where it stopped."""

import functools
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from ..dataset.settings import LABEL_SETS
from ..errors import StepManiaError, require_known
from ..features import feature_set
from ..methods.budget import budgets_text
from ..methods.registry import DEFAULT_METHODS, METHODS, find_method
from ..nested import described, from_paths
from .command import Command, Plan
from .layers import Layer, as_names, stacked
from .reference import placing
from .scheduling import SCHEDULING_DEFAULTS, parent_config, run_jobs, warm_up
from .spec import METHOD_SETTINGS, PROTOCOL_DEFAULTS, SHARED_DEFAULTS, RunSpec
from .store.files import LiveRun
from .store.stored import StoredRun
from .table import format_table, mean_and_deviation

MOST_SEEDS = 100

_DEFAULTS = {
    "methods": list(DEFAULT_METHODS),
    **SHARED_DEFAULTS,
    **{"labels": None, "features": None, "threads": 1, "method_params": {}, "seeds": 1},
    **PROTOCOL_DEFAULTS,
    **SCHEDULING_DEFAULTS,
}


def _plan(layers: list[Layer], _: str | None) -> Plan:
    from .resolving import resolve  # imports torch

    settings = stacked(_DEFAULTS, layers)
    entries = _entries(settings["methods"])
    if not entries or [] in (settings["labels"], settings["features"]):
        raise StepManiaError("There is nothing to run: methods, labels and features must each name at least one.")

    def spec_of(entry: dict[str, Any], labels: str | None, features: Any) -> RunSpec:
        """Each layer that lists labels or features states this run's own instead."""
        own = {"labels": labels, "features": features}
        narrowed = [replace(one, values={n: own.get(n, v) for n, v in one.values.items()}) for one in layers]
        all_layers = [Layer({"labels": labels, "threads": 1}), *narrowed, Layer(entry)]
        return resolve(all_layers, name=entry.get("name"), benchmarked=[one["method"].name for one in entries])

    features = as_names(settings["features"]) or [None]
    if not (labels := as_names(settings["labels"])):
        data = spec_of(entries[0], None, features[0]).data
        has_own = data.dataset or data.settings.manifest or data.settings.edition
        labels = [None] if has_own else sorted(LABEL_SETS, reverse=True)
    specs = _by_title(spec_of(entry, *pair) for *pair, entry in product(labels, features, entries))
    specs = _repeated(specs, settings["seeds"])

    labels = list(dict.fromkeys(spec.data.settings.labels for spec in specs.values()))
    used = {spec.data.settings.features for spec in specs.values()}
    config = parent_config(settings, specs.values()) | {"labels": labels}
    config["features"] = [name for name in described(features) if name in used] or None
    config["methods"] = [
        entry | {"method": entry["method"].name} if len(entry) > 1 else entry["method"].name for entry in entries
    ]
    config["method_params"] = from_paths(
        {spec.method.name: spec.sections for spec in specs.values() if not spec.own_name}
    )
    return Plan(f"benchmark / {', '.join(labels)}", config, functools.partial(_execute, specs))


def _entries(listed: Any) -> list[dict[str, Any]]:
    """Each is a method, or a mapping of `method`, a `name` for its row and settings of its own."""
    entries = []
    for item in METHODS if (items := as_names(listed)) == ["all"] else items:
        entry = from_paths(item) if isinstance(item, Mapping) else {"method": item}
        for name in entry:
            require_known("setting of one of the methods", name, ("method", "name", *METHOD_SETTINGS))
        entries.append(entry | {"method": find_method(entry.get("method"))})
    return entries


def _by_title(specs: Iterable[RunSpec]) -> dict[str, RunSpec]:
    """A method that is tied to one feature set runs once, however many are asked for. Namesakes get a number."""
    distinct = {
        spec.key(spec.data.settings.labels, str(feature_set(spec.data.settings.features).version)): spec
        for spec in specs
    }
    titled, namesakes = {}, Counter[str]()
    for spec in distinct.values():
        settings, name = spec.data.settings, spec.own_name or spec.method.title
        data = f"on {settings.features}, {'its own' if spec.data.dataset else settings.labels} labels"
        namesakes[f"{name} {data}"] += 1
        if (count := namesakes[f"{name} {data}"]) > 1:
            spec = replace(spec, own_name=(name := f"{name} #{count}"))
        titled[f"{name} {data}"] = spec
    return titled


def _repeated(specs: dict[str, RunSpec], seeds: Any) -> dict[str, RunSpec]:
    """Once for each of so many seeds, counted up from the run's own."""
    if isinstance(seeds, bool) or not (isinstance(seeds, int) and 1 <= seeds <= MOST_SEEDS):
        raise StepManiaError(f"seeds must be a whole number from 1 to {MOST_SEEDS}, not {seeds!r}.")
    if seeds == 1:
        return specs
    repeats = (
        (title, replace(spec, seed=(spec.seed + n) % 2**32)) for title, spec in specs.items() for n in range(seeds)
    )
    return {f"{title}, seed {spec.seed}": spec for title, spec in repeats}


def _execute(specs: Mapping[str, RunSpec], run: LiveRun) -> float:
    """Returns the best adjusted F1 of any method on the last label set."""
    from .resuming import find_work  # imports torch

    # The longest training first: other workers can help with scoring, but not with that.
    work = find_work(run, dict(sorted(specs.items(), key=lambda item: -item[1].training_effort)))
    outcomes = run_jobs(run, work, alike=False)
    run.info["runs"] = [{"title": title, "id": o.folder.name, "error": o.error} for title, o in outcomes.items()]

    infos = {title: StoredRun.read(outcomes[title].folder).json("info") for title in specs if not outcomes[title].error}
    # Feature sets with another frame rate have other test frames, and so chance rows of their own.
    for summary in dict.fromkeys(work.data[title].summary for title in infos):
        alike = [title for title in infos if work.data[title].summary == summary]
        repeats = defaultdict(list)
        for title in alike:
            repeats[infos[title]["row_name"]].append(infos[title]["scores"])
        rows = {name: mean_and_deviation(scores) for name, scores in repeats.items()}
        print(f"\n{summary}\n\n{format_table(rows, infos[alike[0]]['chance'])}\n")
        print(placing(work.data[alike[0]].record.get("reference"), run.config["score_every"], rows), end="")
    budgets = budgets_text({spec.own_name or spec.method.title: spec.budget for spec in specs.values()})
    print(f"Budget: {budgets}.")
    print("Nothing was stored." if run.unobserved else f"Runs are stored in {run.folder.parent}")
    if failures := [f"{title}: {outcome.error}" for title, outcome in outcomes.items() if outcome.error]:
        raise StepManiaError("\n  ".join([f"{len(failures)} of {len(specs)} runs failed:", *failures]))
    last = [info for title, info in infos.items() if specs[title].data.settings.labels == run.config["labels"][-1]]
    return float(max(info["scores"]["adjusted_f1"] for info in last))


experiment = Command("benchmark", "Run several methods; print one table for each label set.", _DEFAULTS, _plan, warm_up)

if __name__ == "__main__":
    from ..cli import main

    sys.exit(main(["benchmark", *sys.argv[1:]]))
