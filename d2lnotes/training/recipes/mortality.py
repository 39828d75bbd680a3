"""The recipes of chapter 03's networks, which all train with AdamW."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StudyConfig:
    """Hyperparameters of the study's main network, and of its experiment on one cluster."""

    num_epochs: int = 20
    batch_size: int = 64
    lr: float = 0.003  # at the end of the warm-up
    test_fraction: float = 0.15  # of the largest cluster's windows


@dataclass(frozen=True)
class CountryConfig:
    """Hyperparameters of the small networks that each train on one country."""

    num_steps: int = 80
    batch_size: int = 32
    lr: float = 0.003


@dataclass(frozen=True)
class TwoBranchConfig:
    """Hyperparameters of `TwoBranchNet`."""

    num_steps: int = 200
    batch_size: int = 64
    lr: float = 0.015
    log_offset: float = 0.001  # added to an anomaly strength before its logarithm is taken
