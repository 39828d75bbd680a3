"""Solutions for chapter 05."""

import torch


def resized_shape(height: int, width: int, size: int) -> tuple[int, int]:
    shorter_side = min(height, width)
    return height * size // shorter_side, width * size // shorter_side


def unstandardise(images: torch.Tensor, mean: torch.Tensor, std: torch.Tensor) -> torch.Tensor:
    # Invert the last operation first. (C, 1, 1) broadcasts over the channels, in a batch or not.
    return images * std[:, None, None] + mean[:, None, None]


def freeze_all_but(model: torch.nn.Module, module_name: str) -> None:
    model.requires_grad_(False)
    model.get_submodule(module_name).requires_grad_(True)


def stage_rates(num_stages: int, head_lr: float, decay_factor: float) -> list[float]:
    return [head_lr / decay_factor**distance for distance in reversed(range(num_stages))]
