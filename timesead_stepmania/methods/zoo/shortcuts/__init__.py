"""Scoring that skips work whose result TimeSeAD throws away. The models are TimeSeAD's, and so are the scores."""

from .kmeans import SlidingKMeansDetector
from .sis_vae import BranchingSISVAEDetector
from .tadgan import LastStepTadGANDetector
from .tcn import LastStepTCNDetector
from .timesnet import MergedKernelTimesNet

# Given to each method's experiment in place of the classes that it imports under these names.
FASTER_CLASSES: dict[str, dict[str, type]] = {
    "kmeans": {"KMeansAD": SlidingKMeansDetector},
    "sis_vae": {"SISVAEAnomalyDetector": BranchingSISVAEDetector},
    "tadgan": {"TADGANAnomalyDetector": LastStepTadGANDetector},
    "tcn_prediction_he": {"TCNS2SPredictionAnomalyDetector": LastStepTCNDetector},
    "timesnet": {"TimesNet": MergedKernelTimesNet},
}
