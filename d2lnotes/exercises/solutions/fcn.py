"""Solutions of chapter 10, fully convolutional networks."""

import torch


def heat_map_side(image_size: int, stride: int, kernel_size: int) -> int:
    return image_size // stride - kernel_size + 1


def colours_to_classes(rgb_mask: torch.Tensor, palette: torch.Tensor) -> torch.Tensor:
    is_match = (rgb_mask == palette[:, :, None, None]).all(dim=1)  # (K, H, W)
    labels = is_match.byte().argmax(dim=0)
    return torch.where(is_match.any(dim=0), labels, 255)


def pixel_accuracy(predicted_mask: torch.Tensor, target_mask: torch.Tensor) -> float:
    is_labeled = target_mask != 255
    is_correct = predicted_mask == target_mask
    return is_correct[is_labeled].float().mean().item()


def dice_scores(confusion_matrix: torch.Tensor) -> torch.Tensor:
    intersections = confusion_matrix.diagonal()
    target_counts = confusion_matrix.sum(dim=1)
    predicted_counts = confusion_matrix.sum(dim=0)
    return 2 * intersections / (target_counts + predicted_counts)
