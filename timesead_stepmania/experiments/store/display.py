"""How a run shows in Omniboard: its scores as short columns, and as lines that can be compared."""

from collections.abc import Mapping
from typing import Any

from ..figure import curve_points
from ..scores import Scores
from .stored import StoredRun

# By their headings. omniboard-layout.js puts them beside the run's name.
COLUMNS = {
    **{name: f"meta.shown.{name}" for name in ("average_precision", "best_chance", "within_song_auc", "adjusted_f1")},
    "dataset": "info.dataset.fingerprint",
    "parent": "meta.parent_id",
}
CURVE = "precision_by_recall"


def shown_scores(info: Mapping[str, Any]) -> dict[str, float]:
    """Rounded, since Omniboard prints every digit."""
    scores = dict(info.get("scores") or info.get("final_scores") or {})
    if chance := [row["average_precision"] for row in info.get("chance", {}).values() if "average_precision" in row]:
        scores["best_chance"] = max(chance)
    return {name: round(scores[name], 3) for name in COLUMNS if name in scores}


def shown_metrics(run: StoredRun) -> dict[str, dict[str, list[Any]]]:
    """Omniboard draws only lines. So a lone value is drawn out to a level one, beside the precision-recall curve."""
    metrics = run.json("metrics")
    if run.status != "COMPLETED":
        return metrics
    last = max([1, *(points["steps"][-1] for points in metrics.values())])
    for name, points in metrics.items():
        if len(points["steps"]) == 1:
            metrics[name] = {key: values * 2 for key, values in points.items()} | {"steps": [0, last]}
    if run.meta["kind"] == "run" and "machines" not in run.json("info"):
        scores = Scores.read(run.folder)
        recall, precision = curve_points(scores.labels, scores.scores, "point").tolist()
        metrics[CURVE] = {"steps": recall, "values": precision, "timestamps": [run.entry["stop_time"]] * len(recall)}
    return metrics
