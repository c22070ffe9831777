"""Which runs share a table, and titles and row names that say how they differ."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from ..dataset.settings import SETTING_DEFAULTS, DatasetSettings
from ..experiments.grid import short_path
from ..experiments.scores import Scores
from ..experiments.spec import identity
from ..experiments.store.stored import StoredRun
from ..methods.registry import METHODS
from ..nested import described, digest, leaves

_IN_ROWS = ("features", "split_seed", "edition")  # the summary names an edition
# These matter through the songs that they choose.
_CHOOSING = ("packs", "song_list", "manifest", "test_songs", "partial")


def dataset_key(run: StoredRun) -> str:
    """Equal for runs that trained on the same songs, and were tested on the same frames under the same rules."""
    scores, config = Scores.read(run.folder).in_key_order(), run.json("config")
    trained = sorted(name.rpartition("/")[2] for name in run.json("dataset").get("train", ()))
    rules = {name: value for name, value in _changed_settings(config).items() if name not in _CHOOSING}
    source = trained or run.json("info")["dataset"]["fingerprint"]
    return digest([scores.keys, [*map(len, scores.labels)], source, config.get("labels"), rules])


def board_titles(runs: Sequence[StoredRun]) -> list[str]:
    """From one run of each board."""
    configs, datasets = [run.json("config") for run in runs], [run.json("info")["dataset"] for run in runs]
    # By their parts, since paths on two drives have no folder in common.
    parents = [Path(path).parent.parts for config in configs for path in config["songs"] or ()]
    shared = len([*takewhile(lambda names: len(set(names)) == 1, zip(*parents, strict=False))])
    sources = [
        {"songs": ", ".join(str(Path(*Path(path).parts[shared:])) for path in config["songs"])}
        if config["songs"]
        else dict(leaves({"features": config.get("features", "mel"), **config["dataset"].get("ds_args", {})}))
        if config["dataset"]
        else {}
        for config in configs
    ]
    titles = [
        _with(dataset["summary"], {**source, **_changed_settings(config)})
        for dataset, source, config in zip(datasets, _differences(sources), configs, strict=True)
    ]
    return _told_apart(titles, runs)


def rows(newest_first: Sequence[StoredRun]) -> dict[str, list[StoredRun]]:
    """By name, with a run for each seed, and without those that a newer run repeats."""
    by_name: dict[str, list[tuple[list[StoredRun], dict[str, Any]]]] = defaultdict(list)
    for run in newest_first:
        settings, namesakes = _settings(run), by_name[run.json("info")["row_name"]]
        seeds = next((runs for runs, others in namesakes if _repeats(run, settings, runs[0], others)), None)
        if seeds is None:
            namesakes.append(([run], settings))
        elif _seed(run) not in map(_seed, seeds):
            seeds.append(run)
    names, runs = [], []
    for name, namesakes in by_name.items():
        is_mixed = len({seeds[0].meta["format_version"] for seeds, _ in namesakes}) > 1
        for own in _differences([one for _, one in namesakes], absence_counts=not is_mixed):
            names.append(_with(name, {path: v for path, v in own.items() if path != "method_object"} or own))
        runs += [sorted(seeds, key=_seed) for seeds, _ in namesakes]
    return dict(zip(_told_apart(names, [seeds[0] for seeds in runs]), runs, strict=True))


def settings_key(run: StoredRun) -> str:
    """Equal for runs of one method with the same settings, whatever their seed and device."""
    return digest(sorted((path, value) for path, value in _settings(run).items() if path != "device"))


def _settings(run: StoredRun) -> dict[str, Any]:
    config = run.json("config")
    # For all but one method, the size of the batches changes only the speed and which random numbers are drawn.
    is_about_speed = config["method"] in METHODS and not METHODS[config["method"]].batch_moves_scores
    left_out = ("seed", "score_batch_size") if is_about_speed else ("seed",)
    return {path: value for path, value in leaves(identity(config)) if path not in left_out}


def _seed(run: StoredRun) -> int:
    return int(run.json("config")["seed"])


def _repeats(run: StoredRun, settings: Mapping[str, Any], other: StoredRun, others: Mapping[str, Any]) -> bool:
    # Format versions differ in which defaults they spell out.
    is_same_version = run.meta["format_version"] == other.meta["format_version"]
    is_alike = not any(_differences([settings, others], absence_counts=is_same_version))
    return is_alike and _fingerprint(run) == _fingerprint(other)


def _changed_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    defaults = described(vars(DatasetSettings(labels=config.get("labels", "curated"))))
    changed = {n: config[n] for n in SETTING_DEFAULTS if n not in _IN_ROWS and config.get(n) not in (None, defaults[n])}
    if config.get("score_every", 1) > 1:
        changed["score_every"] = config["score_every"]
    if "test_songs" in changed:
        changed["test_songs"] = ", ".join(map(os.path.basename, changed["test_songs"]))
    return changed | {name: os.path.basename(changed[name]) for name in ("song_list", "manifest") if name in changed}


def _differences(all_settings: Sequence[Mapping[str, Any]], *, absence_counts: bool = True) -> list[dict[str, Any]]:
    """Of each, the settings that are not the same in all."""

    def differs(path: str, value: Any) -> bool:
        return any(other[path] != value if path in other else absence_counts for other in all_settings)

    return [{path: value for path, value in one.items() if differs(path, value)} for one in all_settings]


def _with(name: str, settings: Mapping[str, Any]) -> str:
    words = (f"{short_path(path).rpartition('_params.')[2]}={value}" for path, value in settings.items())
    return f"{name} [{', '.join(words)}]" if settings else name


def _told_apart(names: Sequence[str], runs: Sequence[StoredRun]) -> list[str]:
    """Where the settings are the same, the songs themselves have changed."""
    counts = Counter(names)
    return [
        n if counts[n] == 1 else f"{n} [data {_fingerprint(r)}, run {r.id}]" for n, r in zip(names, runs, strict=True)
    ]


def _fingerprint(run: StoredRun) -> str:
    return str(run.json("info")["dataset"]["fingerprint"])
