"""Solutions for chapter 04."""

import torch


def flip_some(images: torch.Tensor, should_flip: torch.Tensor) -> torch.Tensor:
    """Flip horizontally those of (N, C, H, W) `images` for which (N,) `should_flip` is true."""
    return torch.where(should_flip[:, None, None, None], images.flip(-1), images)


def flip_boxes_vertically(boxes: torch.Tensor, height: float) -> torch.Tensor:
    """Return (M, 4) `boxes` after a vertical flip of an image that is `height` pixels high."""
    x1, y1, x2, y2 = boxes.unbind(dim=1)
    return torch.stack([x1, height - y2, x2, height - y1], dim=1)  # the bottom becomes the top


def erase(image: torch.Tensor, row: int, column: int, radius: int) -> torch.Tensor:
    """Return a copy of a (C, H, W) `image` with zeros within `radius` of (`row`, `column`)."""
    top = max(0, row - radius)  # a negative index would count from the end
    left = max(0, column - radius)
    erased = image.clone()
    erased[:, top : row + radius + 1, left : column + radius + 1] = 0
    return erased


def mixup(
    images: torch.Tensor, labels: torch.Tensor, num_classes: int, lam: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """Mix `images` and their one-hot `labels`, weighted by `lam`, with the reversed batch."""
    targets = torch.eye(num_classes)[labels]
    mixed_images = lam * images + (1 - lam) * images.flip(0)
    mixed_targets = lam * targets + (1 - lam) * targets.flip(0)
    return mixed_images, mixed_targets
