"""Read a run of format version 1 as if it had been stored today. Its files stay as they are."""

from collections.abc import Callable
from typing import Any

from ...features import FeatureName, feature_set

Record = dict[str, Any]
_SECTIONS = ("model_params", "detector_params", "loss_params", "training", "pipeline", "split", "detector")
# Version 1 did not record these. The other methods scored in batches of their training size.
_SCORE_BATCH_SIZES = {
    **dict.fromkeys(("iforest", "iqr_ad", "oos_ad", "pca_ad", "wmd_ad"), 4096),
    **dict.fromkeys(("eif", "hbos", "knn", "dcase_ae", "temporal_lstm"), 2048),
    **{"kmeans": 256, "sis_vae": 256, "donut": 16, "omni_anomaly": 16},
}


def from_version_1(name: str, read: Callable[[str], Record]) -> Record:
    """`read` gives one of the run's JSON files as it was stored."""
    record = read(name)
    if name == "run":
        meta = {key: value for key, value in record["meta"].items() if not key.endswith("key")}
        return record | {"meta": meta | {"grid_point": "key" in record["meta"]}}
    if name == "dataset" and record:
        record["controlled_changes"] = record.pop("stretches", [])
        config = from_version_1("config", read)
        base, onset_run = FeatureName.parse(config["features"])
        is_audio = config["songs"] or config["dataset"]["name"].endswith(("DcaseDataset", "StepManiaDataset"))
        frames = {"hop_seconds": feature_set(base).hop_seconds, "version": None if onset_run else 1}
        record["frames"] = frames if is_audio else None
    if name == "method" and record:
        own = _SCORE_BATCH_SIZES.get(read("config")["method"])
        training = record["training"]
        record["test_batches"] = {"batch_dim": training["batch_dim"], "batch_size": own or training["batch_size"]}
    if name == "config" and record and (method := read("method")):
        # The config held what was asked for. What happened is in the other two files.
        return _config(record | (read("info").get("dataset", {}).get("settings") or {}), method)
    if name == "info" and "row_name" in record and "used labels" not in record["row_name"]:
        features = FeatureName.parse((record["dataset"]["settings"] or read("config"))["features"])
        if features.base == "rhythm" or features.onset_run:
            record["row_name"] = f"{record['row_name'].removesuffix(')')}, used labels)"
    return record


def _config(asked: Record, method: Record) -> Record:
    has_network, training = method["split"][0] > 0, method["training"]
    config = {key: value for key, value in asked.items() if key not in (*_SECTIONS, "method_params")}
    config |= {key: method[key] for key in _SECTIONS if method.get(key)} | {"device": training.pop("device")}
    config["score_batch_size"] = _SCORE_BATCH_SIZES.get(config["method"])
    if not has_network:
        config |= {"epochs": None, "training": {key: training[key] for key in ("batch_size", "batch_dim")}}
    if "num_mc_samples" not in method["detector_params"]:
        config["mc_samples"] = None
    if not method["pipeline"]:
        config["train_windows"] = None
    if method.get("loss_params", {}).get("gradient_penalty"):
        config["loss_params"]["gradient_penalty"] = 1
    return config
