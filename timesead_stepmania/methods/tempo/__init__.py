"""Detectors that listen for changes of tempo. Only `detectors` imports torch, so that `detect` starts quickly."""
