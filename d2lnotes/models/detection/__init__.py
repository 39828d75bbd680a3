"""Object detectors. All follow the calling convention that `base.Detector` implements."""
