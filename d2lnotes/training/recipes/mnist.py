"""The recipes of chapter 02's digit classifiers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AffineConfig:
    """Arguments of `transforms.random_affine`."""

    degrees: float = 10  # the maximum rotation
    max_translation: float = 1.5  # in pixels
    scale_range: tuple[float, float] = (0.9, 1.1)


@dataclass(frozen=True)
class MnistConfig:
    """Hyperparameters of the final model: `build_compact_cnn`, trained with AdamW."""

    width: int = 32  # channels of the first block
    padding: int = 1  # of the second convolution
    num_steps: int = 2150  # five epochs
    batch_size: int = 128
    lr: float = 0.015  # at the end of the warm-up
    betas: tuple[float, float] = (0.9, 0.999)  # decay rates of Adam's two moving averages
    weight_decay: float = 0.05
    label_smoothing: float = 0.2
    augmentation: AffineConfig | None = AffineConfig()


@dataclass(frozen=True)
class AblationConfig:
    """Hyperparameters of the short runs. They take all others from `MnistConfig`."""

    num_steps: int = 430  # one epoch
    momentum: float = 0.9  # of SGD
    reference_lr: float = 0.01
    compact_lr: float = 0.03
    adamw_lr: float = 0.001
    scheduler_lr: float = 0.01
    label_smoothing_lr: float = 0.03
