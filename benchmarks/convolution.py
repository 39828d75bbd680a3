"""Time `ops.conv2d` against d2l's cross-correlation."""

from collections.abc import Iterator
from functools import partial

import torch
from d2l import torch as d2l

from benchmarks.results import ResultRow, make_speedup_row, measure_seconds
from d2lnotes import ops

IMAGE_SIZES = [(200, 250), (600, 800)]
TARGET_SPEEDUP = 200


def run_benchmark() -> Iterator[ResultRow]:
    """Yield the speedup of a 3×3 convolution for each of `IMAGE_SIZES`."""
    for height, width in IMAGE_SIZES:
        image, kernel = torch.rand(height, width), torch.rand(3, 3)
        conv_fn = partial(ops.conv2d, image[None], kernel[None, None])
        baseline_fn = partial(d2l.corr2d, image, kernel)
        torch.testing.assert_close(conv_fn()[0], baseline_fn())
        yield make_speedup_row(
            f"`conv2d`, 3×3 on {height}×{width}, against `d2l.corr2d`",
            measure_seconds(conv_fn, 101),
            measure_seconds(baseline_fn, 3),
            TARGET_SPEEDUP,
        )
