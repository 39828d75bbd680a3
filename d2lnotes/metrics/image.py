"""Image reconstruction metrics."""

from torch import Tensor


def psnr(image_true: Tensor, image_test: Tensor) -> float:
    """Compute the peak signal-to-noise ratio of `image_test` to `image_true`, in decibels.

    Both are float tensors of one shape, with values in [0, 1]. Higher is better.
    """
    if image_test.shape != image_true.shape:
        raise ValueError(
            f"image_test must have the shape of image_true {tuple(image_true.shape)}, "
            f"got {tuple(image_test.shape)}."
        )
    if not (image_true.is_floating_point() and image_test.is_floating_point()):
        raise ValueError(
            "image_true and image_test must be floating-point, "
            f"got {image_true.dtype} and {image_test.dtype}."
        )
    mean_squared_error = (image_test - image_true).square().mean()
    return -10 * mean_squared_error.log10().item()
