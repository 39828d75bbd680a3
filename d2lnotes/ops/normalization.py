"""Batch normalization, with the arguments of `torch.nn.functional.batch_norm`."""

import torch
from torch import Tensor


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Standardize each channel of `input`, then scale and shift it (Ioffe and Szegedy, 2015).

    Args:
        input: (N, C, ...).
        running_mean, running_var: (C,). Training updates them in place; evaluation reads them.
        weight, bias: (C,), the learned gamma and beta.
        training: whether to normalize with the statistics of this batch.
        momentum: the weight of this batch in the running statistics, in [0, 1].
        eps: added to the variance, to avoid division by zero.

    Returns:
        A tensor of the shape of `input`.
    """
    _validate_shapes(
        input,
        training,
        running_mean=running_mean,
        running_var=running_var,
        weight=weight,
        bias=bias,
    )
    features = input.movedim(1, -1)  # (N, ..., C), so that (C,) tensors broadcast
    if training:
        samples = features.flatten(0, -2)  # one row for each image and position
        mean = samples.mean(dim=0)
        variance = samples.var(dim=0, correction=0)
        if running_mean is not None and running_var is not None:
            with torch.no_grad():
                unbiased_variance = variance * len(samples) / (len(samples) - 1)
                running_mean.lerp_(mean, momentum)
                running_var.lerp_(unbiased_variance, momentum)
    elif running_mean is not None and running_var is not None:
        mean, variance = running_mean, running_var
    else:
        raise ValueError("running_mean and running_var are required if training=False, got None.")
    output = (features - mean) / (variance + eps).sqrt()
    if weight is not None:
        output = output * weight
    if bias is not None:
        output = output + bias
    return output.movedim(-1, 1)


def _validate_shapes(input: Tensor, training: bool, **channel_vectors: Tensor | None) -> None:
    """Raise ValueError if `input` is too small to train on, or `channel_vectors` are not (C,)."""
    shape = tuple(input.shape)
    if input.ndim < 2:
        raise ValueError(f"input must have shape (N, C, ...), got {shape}.")
    num_channels = shape[1]
    if training and input.numel() <= num_channels:
        raise ValueError(f"input must have 2 or more values per channel in training, got {shape}.")
    for name, vector in channel_vectors.items():
        if vector is not None and vector.shape != (num_channels,):
            raise ValueError(
                f"{name} must have one value per channel of input {shape}, "
                f"got shape {tuple(vector.shape)}."
            )
