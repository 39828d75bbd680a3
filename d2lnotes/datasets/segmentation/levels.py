"""Separating the class colors of masks from compression noise, anti-aliasing and outlier pixels.

Masks are either exact, with one class for each color, or have noise around a few levels: colors
that are well separated and form shapes.
"""

from pathlib import Path

import numpy as np

from d2lnotes.datasets.segmentation.masks import GRAY_TO_COLOR, compute_color_distances, is_gray

WHITE = 0xFFFFFF
MIN_NEAR_WHITE_COLOR = 248 * GRAY_TO_COLOR
MIN_LEVEL_DISTANCE = 32  # in the channel that differs most; noise stays closer to its level
MAX_DARK_COLOR = 2 * MIN_LEVEL_DISTANCE * GRAY_TO_COLOR
MAX_LEVELS = 64
MIN_SHAPE_FRACTION = 0.3  # of a color's pixels, for it to count as forming lines or regions
MIN_SHAPE_PIXELS = 8
MIN_PEAK_RATIO = 10  # of a thin level's pixels to those of a typical noise color
MAX_OUTLIER_FRACTION = 0.25  # of the rarest level's pixels
MAX_BLENDED_FRACTION = 0.3  # of all pixels
MIN_INTERIOR_FRACTION = 0.8  # of a color's pixels inside regions, which no noise reaches


class ColorHistogram:
    """Sums the (N, 3) `pixel_counts` of `MaskStatistics` over equal values of (N,) `colors`."""

    def __init__(self, colors: np.ndarray, pixel_counts: np.ndarray) -> None:
        self.colors, color_indices = np.unique(colors, return_inverse=True)
        self.counts, isolated_counts, boundary_counts = (
            np.bincount(color_indices, weights=column) for column in pixel_counts.T
        )
        self.interior_counts = self.counts - boundary_counts
        min_counts = MIN_SHAPE_FRACTION * self.counts
        # Outliers and blended edges form no lines or regions. JPEG ringing forms only lines.
        self.forms_shapes = self.counts - isolated_counts >= min_counts.clip(min=MIN_SHAPE_PIXELS)
        self.forms_regions = self.interior_counts >= min_counts


def find_class_colors(histogram: ColorHistogram, is_lossy: bool, root: Path) -> np.ndarray:
    """Return the sorted colors that are classes, in the `histogram` of the masks in `root`.

    `is_lossy` is whether any of the masks is a JPEG file.
    """
    levels = _find_levels(histogram)
    is_noise = ~np.isin(histogram.colors, levels)
    num_bright_colors = (histogram.colors > WHITE // 2).sum()
    is_blurred = num_bright_colors >= (1 if is_lossy else MIN_SHAPE_PIXELS)
    if len(levels) < 2 and is_blurred and is_gray(histogram.colors).all():
        levels = [0, WHITE]  # white lines that are too thin to keep one value
    elif len(levels) < 2 and is_lossy:
        raise ValueError(
            f"The masks in {root} are JPEG files without two well-separated values, and JPEG does "
            "not preserve class indices: export the masks as PNG."
        )
    elif not is_lossy and (len(levels) < 2 or _are_all_colors_classes(histogram, is_noise)):
        num_blended_colors = (~histogram.forms_shapes).sum()
        if num_blended_colors > histogram.forms_regions.sum() >= 2:
            raise _make_smoothing_error(histogram, root)
        return histogram.colors
    elif is_noise.any():  # a level after the first two must stand out from the noise
        min_peak_count = MIN_PEAK_RATIO * np.median(histogram.counts[is_noise])
        is_peak = histogram.forms_regions | (histogram.counts >= min_peak_count)
        levels = levels[:2] + [color for color in levels[2:] if color in histogram.colors[is_peak]]
    if _would_remove_class(histogram, levels):
        raise _make_smoothing_error(histogram, root)
    return np.sort(levels)


def _find_levels(histogram: ColorHistogram) -> list[int]:
    """Select the well-separated colors of `histogram` that form shapes, most frequent first."""
    order = np.argsort(-histogram.counts, kind="stable")
    candidate_colors = histogram.colors[order][histogram.forms_shapes[order]]
    levels: list[int] = []
    while len(candidate_colors) and len(levels) < MAX_LEVELS:
        levels.append(int(candidate_colors[0]))
        distances = compute_color_distances(candidate_colors, levels[-1:])[:, 0]
        candidate_colors = candidate_colors[distances >= MIN_LEVEL_DISTANCE]
    return levels


def _are_all_colors_classes(histogram: ColorHistogram, is_noise: np.ndarray) -> bool:
    """Return whether the colors that `is_noise` marks as outside the levels are classes too."""
    colors, counts = histogram.colors, histogram.counts
    if not is_noise.any():
        return True
    is_dark = is_gray(colors) & (colors < MAX_DARK_COLOR)
    if WHITE in colors[~is_noise] and is_dark[is_noise].all():
        # Compression and blending would leave brighter values too: these are indices or outliers.
        are_rare = counts[is_noise].sum() < MAX_OUTLIER_FRACTION * counts[~is_noise].min()
        return bool(not are_rare or histogram.forms_shapes[is_noise].any())
    is_near_white = is_gray(colors) & (colors >= MIN_NEAR_WHITE_COLOR)
    forms_regions = histogram.forms_regions[is_noise & ~is_near_white]
    return bool(forms_regions.any() and forms_regions.mean() >= 0.5)


def _would_remove_class(histogram: ColorHistogram, levels: list[int]) -> bool:
    """Return whether quantizing `histogram` to `levels` would remove a class, not only noise."""
    colors, counts = histogram.colors, histogram.counts
    distances = compute_color_distances(colors, levels).min(axis=1)
    num_blended_pixels = counts[distances >= MIN_LEVEL_DISTANCE].sum()
    is_frequent = counts > MAX_OUTLIER_FRACTION * min(counts[distances == 0], default=0)
    is_solid = histogram.interior_counts > MIN_INTERIOR_FRACTION * counts
    is_merged_class = (distances > 0) & (colors < MIN_NEAR_WHITE_COLOR) & is_frequent & is_solid
    return bool(is_merged_class.any() or num_blended_pixels > MAX_BLENDED_FRACTION * counts.sum())


def _make_smoothing_error(histogram: ColorHistogram, root: Path) -> ValueError:
    """Build the error for the masks in `root`, whose `histogram` does not form classes."""
    return ValueError(
        f"The masks in {root} contain {len(histogram.colors):,} different values that do not "
        "separate into classes, as after smoothing or JPEG compression of class indices: export "
        "the masks as PNG, and resize them only with nearest-neighbor interpolation."
    )
