"""Hyperparameters, written once: a frozen dataclass for each model that a chapter trains."""
