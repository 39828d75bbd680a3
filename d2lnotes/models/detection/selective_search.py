"""Selective search (Uijlings, van de Sande, Gevers and Smeulders, 2013): unsupervised proposals.

The paper combines several color spaces and scales into about 2,000 boxes. This is one pass, in Lab.
"""

__lazy_modules__ = ["skimage.color", "skimage.measure", "skimage.segmentation"]  # slow to import

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from skimage.color import rgb2lab
from skimage.measure import regionprops
from skimage.segmentation import felzenszwalb
from torch import Tensor

from d2lnotes import ops
from d2lnotes.transforms import to_float

SEARCH_SIZE = 88  # the side, in pixels, to which the image is downsampled
NUM_COLOR_BINS = 16
NUM_ORIENTATION_BINS = 8
MAGNITUDE_BIN_EDGES = (0.01, 0.04)  # between weak, medium and strong image gradients
DUPLICATE_IOU_THRESHOLD = 0.8


class Regions(NamedTuple):
    """The descriptors of R regions. Each merge fills one more row."""

    areas: np.ndarray  # (R,) fractions of the image
    boxes: np.ndarray  # (R, 4) normalized corners
    histograms: np.ndarray  # (R, bins): a color histogram, then a texture histogram; each sums to 1


class RegionHierarchy(NamedTuple):
    """The n initial regions of an image, and the n - 1 merges that unite them."""

    segments: np.ndarray  # (SEARCH_SIZE, SEARCH_SIZE) indices of the initial regions
    merges: list[tuple[int, int]]  # merge i creates region n + i
    boxes: np.ndarray  # (2n - 1, 4) normalized corners


def selective_search(image: Tensor, max_proposals: int = 100) -> Tensor:
    """Propose up to `max_proposals` (P, 4) pixel boxes in a (3, H, W) `image`, last merge first."""
    boxes = torch.from_numpy(merge_regions(image).boxes).float()
    merge_order = torch.arange(len(boxes))
    kept_indices = ops.nms(boxes, merge_order, DUPLICATE_IOU_THRESHOLD)[:max_proposals]
    height, width = image.shape[1:]
    proposals = boxes[kept_indices] * torch.tensor([width, height, width, height])
    return proposals.to(image.device)


def merge_regions(image: Tensor) -> RegionHierarchy:
    """Oversegment a (3, H, W) `image`, and merge the most similar neighbors until one is left."""
    lab_image = _downsample_to_lab(image)
    segments = felzenszwalb(lab_image, scale=100, sigma=0.5, min_size=17)
    num_segments = int(segments.max()) + 1
    num_regions = 2 * num_segments - 1
    regions = _compute_descriptors(segments, lab_image, num_regions)
    adjacency = _compute_adjacency(segments, num_regions)
    similarities = np.zeros((num_regions, num_regions))

    def update_similarities(index: int) -> None:
        neighbors = np.flatnonzero(adjacency[index])
        similarities[index, neighbors] = compute_similarity(regions, index, neighbors)

    for index in range(num_segments):
        update_similarities(index)
    merges = []
    for merged_index in range(num_segments, num_regions):
        first_index, second_index = divmod(int(similarities.argmax()), num_regions)
        _merge_descriptors(regions, first_index, second_index, merged_index)
        adjacency[merged_index] = adjacency[:, merged_index] = (
            adjacency[first_index] | adjacency[second_index]
        )
        for matrix in (adjacency, similarities):  # a region is merged only once
            matrix[first_index] = matrix[second_index] = 0
            matrix[:, first_index] = matrix[:, second_index] = 0
        update_similarities(merged_index)
        merges.append((first_index, second_index))
    return RegionHierarchy(segments, merges, regions.boxes)


def compute_similarity(regions: Regions, index: int, neighbors: np.ndarray) -> np.ndarray:
    """Compute the similarity, in [0, 4], of region `index` to each of the (K,) `neighbors`."""
    areas, boxes, histograms = regions
    color_and_texture = np.minimum(histograms[index], histograms[neighbors]).sum(axis=1)

    merged_area = areas[index] + areas[neighbors]
    size = 1 - merged_area

    top_left = np.minimum(boxes[index, :2], boxes[neighbors, :2])
    bottom_right = np.maximum(boxes[index, 2:], boxes[neighbors, 2:])
    width, height = (bottom_right - top_left).T
    fill = 1 - (width * height - merged_area)
    return color_and_texture + size + fill


def _downsample_to_lab(image: Tensor) -> np.ndarray:
    """Convert a (3, H, W) `image` to (SEARCH_SIZE, SEARCH_SIZE, 3) Lab values, about in [0, 1]."""
    batch = to_float(image.detach().cpu())[None]
    thumbnail = F.interpolate(batch, SEARCH_SIZE, mode="bilinear", antialias=True)[0]
    lab_image = rgb2lab(thumbnail.permute(1, 2, 0).numpy()) / 100
    return lab_image * (1, 2, 2) + (0, 0.5, 0.5)  # chroma has twice the weight of lightness


def _compute_descriptors(segments: np.ndarray, lab_image: np.ndarray, num_regions: int) -> Regions:
    """Compute the areas, boxes and histograms of `segments`, in arrays of `num_regions` rows."""
    color_bins = (lab_image * NUM_COLOR_BINS).clip(0, NUM_COLOR_BINS - 1).astype(int)
    color_counts = _count_bins(segments, color_bins, NUM_COLOR_BINS, num_regions)
    num_texture_bins = NUM_ORIENTATION_BINS * (len(MAGNITUDE_BIN_EDGES) + 1)
    texture_bins = _quantize_gradients(lab_image)
    texture_counts = _count_bins(segments, texture_bins, num_texture_bins, num_regions)

    pixel_counts = np.bincount(segments.ravel(), minlength=num_regions)
    value_counts = lab_image.shape[2] * pixel_counts.clip(min=1)
    histograms = np.hstack([color_counts, texture_counts]) / value_counts[:, None]

    boxes = np.zeros((num_regions, 4))
    for index, properties in enumerate(regionprops(segments + 1)):  # skimage skips label 0
        y1, x1, y2, x2 = properties.bbox
        boxes[index] = x1, y1, x2, y2
    return Regions(pixel_counts / segments.size, boxes / SEARCH_SIZE, histograms)


def _quantize_gradients(lab_image: np.ndarray) -> np.ndarray:
    """Assign each value of (H, W, 3) `lab_image` a bin by gradient orientation and magnitude."""
    gradient_y, gradient_x = np.gradient(lab_image, axis=(0, 1))
    orientations = np.arctan2(gradient_y, gradient_x) / np.pi % 1  # in half turns
    orientation_bins = (orientations * NUM_ORIENTATION_BINS).astype(int) % NUM_ORIENTATION_BINS
    magnitude_bins = np.digitize(np.hypot(gradient_y, gradient_x), MAGNITUDE_BIN_EDGES)
    return orientation_bins + NUM_ORIENTATION_BINS * magnitude_bins


def _count_bins(
    segments: np.ndarray, bin_indices: np.ndarray, num_bins: int, num_regions: int
) -> np.ndarray:
    """Count (H, W, C) `bin_indices` by region and channel, as (num_regions, C * num_bins)."""
    num_channels = bin_indices.shape[2]
    histogram_indices = segments[..., None] * num_channels + np.arange(num_channels)
    flat_indices = histogram_indices * num_bins + bin_indices
    counts = np.bincount(flat_indices.ravel(), minlength=num_regions * num_channels * num_bins)
    return counts.reshape(num_regions, -1)


def _compute_adjacency(segments: np.ndarray, num_regions: int) -> np.ndarray:
    """Mark the pairs of `segments` that share a border in a (num_regions, num_regions) matrix."""
    adjacency = np.zeros((num_regions, num_regions), dtype=bool)
    adjacency[segments[1:], segments[:-1]] = True
    adjacency[segments[:, 1:], segments[:, :-1]] = True
    np.fill_diagonal(adjacency, False)
    return adjacency | adjacency.T


def _merge_descriptors(
    regions: Regions, first_index: int, second_index: int, merged_index: int
) -> None:
    """Compute row `merged_index` of `regions` from rows `first_index` and `second_index` alone."""
    areas, boxes, histograms = regions
    areas[merged_index] = areas[first_index] + areas[second_index]
    boxes[merged_index, :2] = np.minimum(boxes[first_index, :2], boxes[second_index, :2])
    boxes[merged_index, 2:] = np.maximum(boxes[first_index, 2:], boxes[second_index, 2:])
    weighted_sum = (
        areas[first_index] * histograms[first_index]
        + areas[second_index] * histograms[second_index]
    )
    histograms[merged_index] = weighted_sum / areas[merged_index]
