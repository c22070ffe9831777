"""Labels, splits, `StepManiaDataset` and its windows."""
