"""Every repair of TimeSeAD's methods. Each has its reason beside it, and a test that shows the fault."""

from typing import Any

import torch

# Given to each method's experiment in place of the classes that it imports under these names.
# They are named by text, so that a run imports only its own method.
REPAIRED_CLASSES: dict[str, dict[str, str]] = {
    "eif": {"EIFAD": "extended_forest:ExtendedForestDetector"},
    "genad": {"RandomMaskTransform": "reconstruction:InputMaskTransform"},
    "iqr_ad": {"IQRAnomalyDetector": "baselines:IQRDetector"},
    "lstm_ae": {"LSTMAEAnomalyDetector": "reconstruction:LSTMAEDetector"},
    "lstm_prediction_malhotra": {"LSTMPredictionAnomalyDetector": "prediction:MalhotraDetector"},
    "madgan": {"MADGANAnomalyDetector": "generative:MADGANDetector"},
    "ncad": {"NCADTrainer": "other:AnyBatchNCADTrainer"},
    "oos_ad": {"OOSAnomalyDetector": "baselines:OOSDetector"},
    "pca_ad": {"PCAAnomalyDetector": "baselines:PCADetector"},
    "tadgan": {
        "TADGANAnomalyDetector": "generative:TadGANDetector",
        "TADGANGeneratorLoss": "generative:TadGANGeneratorLoss",
        "WassersteinDiscriminatorLoss": "generative:WeightedCriticLoss",
    },
    "tcn_ae": {"TCNAE": "reconstruction:TrainableTCNAE"},
    "thoc": {"THOC": "other:AlongTimeTHOC"},
    "wmd_ad": {"WMDAnomalyDetector": "baselines:WMDDetector"},
}

REPAIRED_DEFAULTS: dict[str, dict[str, Any]] = {
    # The models call the activation to make one, but the experiments hand them an instance.
    "lstm_prediction_filonov": {"model_params": {"linear_activation": torch.nn.ELU}},
    "lstm_prediction_malhotra": {"model_params": {"linear_activation": torch.nn.ELU}},
    # The weight that TimeSeAD trains with, though its experiment says 10.
    "tadgan": {"loss_params": {"gradient_penalty": 1}},
    # The experiment names a module that does not exist, so TimeSeAD trains without this step.
    "ncad": {
        "pipeline": {"outlier_injection": {"class": "timesead.models.other.ncad.LocalOutlierInjectionTransform"}},
    },
}
