"""Every method by name. Nothing heavy is imported here."""

from dataclasses import dataclass, field, replace
from typing import Any

from ..errors import require_known
from ..objects import dotted_name, is_installed, load_named

PAPER_METHODS = ("kmeans", "iforest", "lstm_ae", "tadgan", "sis_vae", "tcn_prediction_he")
DEFAULT_METHODS = (*PAPER_METHODS, "tempo_shift")


@dataclass(frozen=True)
class Method:
    name: str
    family: str
    experiment: str | None = None  # under timesead_experiments; None for our own and users' detectors
    defaults: dict[str, Any] = field(default_factory=dict)  # laid over its own
    features: str | None = None  # the only feature set that it can read
    score_batch_size: int | None = None  # by default, the training batch size
    batch_moves_scores: bool = False  # so its batches keep their size on a card
    detector: str | None = None  # without an experiment: the dotted names of the detector and of its network
    network: str | None = None
    target: Any = field(default=None, compare=False)  # a user's own object, in place of what `detector` names

    @property
    def title(self) -> str:
        """For tables, where a notebook's `Net` need not be `__main__.Net`."""
        short = self.name.removeprefix("__main__.")
        return self.name if short in METHODS else short

    @property
    def has_network(self) -> bool:
        return self.family != "baseline" if self.experiment else self.network is not None


def _zoo(package: str, name: str, score_batch_size: int | None = None, **defaults: Any) -> Method:
    family = package.removeprefix("generative.").removesuffix("s")
    return Method(name, family, f"{package}.train_{name}", defaults, score_batch_size=score_batch_size)


def _tempo(name: str, detector: str) -> Method:
    detector = f"timesead_stepmania.tempo.detectors.{detector}"
    return Method(name, "tempo", features="mel", detector=detector)


def _sound(name: str, network: str, detector: str, features: str | None = None, **defaults: Any) -> Method:
    network, detector = (f"timesead_stepmania.studies.sound.networks.{kind}" for kind in (network, detector))
    return Method(name, "sound", None, defaults, features, 2048, detector=detector, network=network)


def _window(frames: int) -> dict[str, Any]:
    return {"window": {"args": {"window_size": frames}}}


# The defaults here make a method fit 128 features in 8 GB, and a song in minutes. Faults are put right in `repairs`.
_METHODS = [
    _zoo("baselines", "eif", 2048),
    _zoo("baselines", "gmmhmm"),
    _zoo("baselines", "hbos", 2048),
    _zoo("baselines", "hmm"),
    _zoo("baselines", "iforest", 4096),
    _zoo("baselines", "iqr_ad", 4096),
    _zoo("baselines", "kmeans", 2048),
    _zoo("baselines", "knn", 2048),
    _zoo("baselines", "oos_ad", 4096),
    _zoo("baselines", "pca_ad", 4096),
    _zoo("baselines", "wmd_ad", 4096),
    _zoo("generative.gan", "beatgan"),
    _zoo("generative.gan", "lstm_vae_gan"),
    _zoo("generative.gan", "madgan"),
    _zoo("generative.gan", "tadgan", 512),
    _zoo("generative.vae", "donut", 16, detector_params={"num_mc_samples": 128}),
    _zoo("generative.vae", "gmm_vae"),
    _zoo("generative.vae", "lstm_vae_park"),
    _zoo("generative.vae", "lstm_vae_soelch"),
    _zoo("generative.vae", "omni_anomaly", 16, detector_params={"num_mc_samples": 32}),
    _zoo("generative.vae", "sis_vae", 256),
    _zoo("other", "lstm_ae_ocsvm"),
    _zoo("other", "mtad_gat", 4, training={"batch_size": 16}),
    _zoo("other", "ncad", training={"batch_size": 32}),
    _zoo("other", "thoc"),
    _zoo("prediction", "gdn"),
    _zoo("prediction", "lstm_prediction_filonov"),
    _zoo("prediction", "lstm_prediction_malhotra"),
    _zoo("prediction", "tcn_prediction_he", 1024),
    _zoo("prediction", "tcn_prediction_munir"),
    _zoo("reconstruction", "anomtransf", training={"batch_size": 16}),
    _zoo("reconstruction", "autoformer"),
    _zoo("reconstruction", "dense_ae"),
    _zoo("reconstruction", "etsformer", training={"batch_size": 16}),
    _zoo("reconstruction", "fedformer"),
    _zoo(
        "reconstruction",
        "genad",
        training={"batch_size": 16},
        model_params={"attention_heads": 4, "attention_layers": 1},
    ),
    _zoo("reconstruction", "lstm_ae", 1024),
    _zoo("reconstruction", "lstm_max_ae"),
    _zoo(
        "reconstruction",
        "mscred",
        training={"batch_size": 2},
        model_params={"c_out": 64, "small_model": True},
        # TimeSeAD's default counts errors above 0.5, which features in [0, 1] hardly ever give.
        detector="timesead.models.reconstruction.MSCREDAnomalyDetector",
    ),
    _zoo("reconstruction", "stgat_mad", training={"batch_size": 16}),
    _zoo("reconstruction", "tcn_ae", pipeline=_window(42)),
    # It finds its periods in the mean of a batch.
    replace(_zoo("reconstruction", "timesnet", training={"batch_size": 16}), batch_moves_scores=True),
    _zoo("reconstruction", "untrained_lstm_ae"),
    _zoo("reconstruction", "usad"),
    _tempo("tempo_shift", "TempoShiftDetector"),
    _tempo("tempo_shift_causal", "CausalTempoShiftDetector"),
    _tempo("librosa_tempogram", "TempogramDetector"),
    _tempo("librosa_beat_track", "BeatTrackerDetector"),
    _tempo("librosa_plp", "PLPDetector"),
    _sound(
        "dcase_ae",
        "DenseAutoencoder",
        "WindowErrorDetector",
        model_params={"width": 128, "code_size": 8},
        training={"epochs": 100},
        pipeline=_window(5) | {"target": {"class": "ReconstructionTargetTransform", "args": {"replace_labels": True}}},
    ),
    _sound(
        "temporal_lstm",
        "NextFrameLSTM",
        "NextFrameErrorDetector",
        "temporal",
        model_params={"hidden_sizes": [64]},
        training={"batch_dim": 1, "batch_size": 32},
        # Each excerpt's target is the same excerpt one frame later.
        pipeline=_window(129)
        | {"target": {"class": "OverlapPredictionTargetTransform", "args": {"offset": 1, "replace_labels": True}}},
    ),
]
METHODS = {method.name: method for method in _METHODS}
_ZOO_PACKAGES = {method.experiment.partition(".")[0] for method in _METHODS if method.experiment}
# For one window of `mel` on one core. The others take about 1.
TRAINING_MILLISECONDS = {
    **{"mscred": 1400, "timesnet": 160, "anomtransf": 100, "ncad": 80, "mtad_gat": 70, "stgat_mad": 60},
    **{"omni_anomaly": 40, "etsformer": 30, "thoc": 20, "madgan": 20, "beatgan": 20, "autoformer": 15, "fedformer": 15},
    **{"gdn": 12, "tadgan": 10, "sis_vae": 10, "tcn_ae": 6, "lstm_ae_ocsvm": 4, "lstm_max_ae": 3, "lstm_ae": 2},
}
# Their networks end in a sigmoid.
UNIT_RANGE_METHODS = ("beatgan", "dense_ae", "lstm_ae_ocsvm", "lstm_max_ae", "madgan", "tadgan", "usad")


def find_method(given: object) -> Method:
    """By our name, by TimeSeAD's name for its training experiment, by any other dotted name, or as an object."""
    if isinstance(given, Method):
        return given
    if isinstance(given, str) and given.startswith("__main__."):  # no other process could import it
        given = load_named(given)
    if not isinstance(given, str | int | float | None):
        return Method(name := dotted_name(given), "user", detector=name, target=None if is_installed(given) else given)
    name = str(given).removeprefix("timesead_experiments.")
    package, _, last = name.rpartition(".")
    if package and not (last.startswith("train_") and package.partition(".")[0] in _ZOO_PACKAGES):
        return Method(name, "user", detector=name)
    require_known("method", last.removeprefix("train_"), METHODS)
    return METHODS[last.removeprefix("train_")]
