"""TimeSeAD's zoo and our own detectors behind one registry, and the one way to train and score them."""
