"""What every run stores about its data and its scores, wherever those come from."""

import functools
from collections.abc import Mapping

from ..dataset.stepmania import MachineClips
from ..metrics.machines import machine_results
from .data import Data
from .figure import write_curves
from .machine_tables import format_machines, machines_row
from .reference import placing
from .scores import FILE_NAME, Scores
from .spec import RunSpec
from .store.files import LiveRun, add_json_artifact, artifact, where_stored
from .table import format_table, table_row

_HEADLINE = ("adjusted_f1", "average_precision")


def record_data(run: LiveRun, spec: RunSpec, data: Data) -> None:
    skipped = data.record["skipped"]
    dataset = {"fingerprint": data.fingerprint, "summary": data.summary, "settings": data.record.get("settings")}
    dataset |= {"skipped_count": len(skipped), "skipped": skipped[:100]}  # dataset.json has them all
    run.info |= {"row_name": spec.row_name, "dataset": dataset, "threads": spec.threads}
    add_json_artifact(run, "dataset", data.record)
    print(data.summary)


def record_results(run: LiveRun, spec: RunSpec, data: Data, scores: Scores, cost: Mapping[str, float]) -> float:
    """Returns the best adjusted F1."""
    with artifact(run, FILE_NAME) as file:
        scores.write(file)
    clips = data.test if isinstance(data.test, MachineClips) else None
    row_of = table_row if clips is None else functools.partial(machines_row, clips)
    row = row_of(scores.labels, scores.scores)
    chance = {name: row_of(scores.labels, values) for name, values in scores.chance().items()}
    run.info |= {"scores": row, "chance": chance, "cost": cost}
    for name in _HEADLINE:
        run.log_scalar(name, row[name])
        run.log_scalar(f"chance_{name}", max(other[name] for other in chance.values()))
    if clips is None:
        with artifact(run, "precision-recall.png") as file:
            write_curves(file, scores, run.experiment_info["name"])
    else:
        run.info["machines"] = machine_results(clips.machines, clips.domains, scores.labels, scores.scores)
        print(f"\n{format_machines(run.info['machines'])}")
    print(f"\n{format_table({spec.row_name: row}, chance)}\n")
    print(f"{placing(data.record.get('reference'), scores.score_every, {spec.row_name: row})}{where_stored(run)}")
    return row["adjusted_f1"]
