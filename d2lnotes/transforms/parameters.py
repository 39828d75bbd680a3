"""Transform parameters that have a separate value for each image of a batch."""

import torch
from torch import Tensor

type BatchParameter = float | Tensor  # one value for the whole batch, or (N,) values


def broadcast_parameter(value: BatchParameter, images: Tensor) -> Tensor:
    """Expand `value` to shape (N,), in the dtype and device of the N `images`."""
    return torch.as_tensor(value).to(images).expand(len(images))
