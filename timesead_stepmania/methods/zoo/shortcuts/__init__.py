"""Skip work whose result TimeSeAD throws away. The models are TimeSeAD's, and so are the scores."""

# Given to each method's experiment in place of the classes that it imports under these names.
FASTER_CLASSES: dict[str, dict[str, str]] = {
    "iforest": {"IForestAD": "iforest:SlidingIForestDetector"},
    "kmeans": {"KMeansAD": "kmeans:SlidingKMeansDetector"},
    "lstm_ae": {"LSTMAEAnomalyDetector": "lstm_ae:SlidingLSTMAEDetector"},
    "sis_vae": {"SISVAEAnomalyDetector": "sis_vae:BranchingSISVAEDetector"},
    "tadgan": {"TADGAN": "tadgan:QuickCriticTadGAN", "TADGANAnomalyDetector": "tadgan:LastStepTadGANDetector"},
    "tcn_prediction_he": {"TCNS2SPredictionAnomalyDetector": "tcn:LastStepTCNDetector"},
    "timesnet": {"TimesNet": "timesnet:MergedKernelTimesNet"},
}
