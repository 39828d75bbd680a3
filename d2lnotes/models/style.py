"""Neural style transfer (Gatys, Ecker and Bethge, 2016): the generated image and its loss.

The paper uses VGG-19 with average pooling, and runs L-BFGS directly on the pixels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TypedDict

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from d2lnotes.models.backbones.vgg import compute_context_size, compute_stride, extract_features
from d2lnotes.ops import gram_matrix, total_variation
from d2lnotes.transforms import Normalize

STYLE_LAYERS = (0, 5, 10, 17, 24)  # the first convolution of each block of VGG-16
CONTENT_LAYER = 21  # the last convolution of block 4
MAX_UNTILED_PIXELS = 512 * 512
TILE_PIXELS = 256 * 256


class ImagePyramid(nn.Module):
    """Parameterize an image as a (3, H, W) `initial_image` plus learned residuals.

    The `num_levels` residuals have full resolution, half, a quarter, and so on.
    """

    def __init__(self, initial_image: Tensor, num_levels: int = 4) -> None:
        super().__init__()
        self.initial_image = nn.Buffer(Normalize()(initial_image[None]))
        self.residuals = nn.ParameterList()
        for level in range(num_levels):
            size = [max(1, length // 2**level) for length in initial_image.shape[1:]]
            self.residuals.append(nn.Parameter(torch.zeros(1, 3, *size)))

    def forward(self) -> Tensor:
        """Return the normalized (1, 3, H, W) image."""
        size = self.initial_image.shape[2:]
        upsampled = [F.interpolate(residual, size, mode="bilinear") for residual in self.residuals]
        return self.initial_image + sum(upsampled)

    @torch.no_grad()
    def to_image(self) -> Tensor:
        """Return the (3, H, W) image in [0, 1], on the CPU."""
        return Normalize().denormalize(self()[0]).cpu()


class StyleStatistics(TypedDict):
    """The (1, C, h, w) features of the content layer, and the Gram matrix of each style layer."""

    content_features: Tensor
    gram_matrices: dict[int, Tensor]


@dataclass
class StyleTransferLoss:
    """The weighted content, style and total variation losses on the features of a frozen `vgg`."""

    vgg: nn.Sequential
    content_weight: float
    style_weight: float
    tv_weight: float
    content_layer: int = CONTENT_LAYER
    style_layers: Sequence[int] = STYLE_LAYERS

    def compute_statistics(self, image: Tensor) -> StyleStatistics:
        """Compute the content features and Gram matrices of a normalized (1, 3, H, W) `image`."""
        features = extract_features(self.vgg, image, [self.content_layer, *self.style_layers])
        return {
            "content_features": features[self.content_layer],
            "gram_matrices": {layer: gram_matrix(features[layer]) for layer in self.style_layers},
        }

    def compute_targets(self, content_image: Tensor, style_image: Tensor) -> StyleStatistics:
        """Compute the targets from `content_image` and `style_image`, each (3, H, W) in [0, 1]."""
        content_statistics = self.compute_statistics(Normalize()(content_image[None]))
        style_statistics = self.compute_statistics(Normalize()(style_image[None]))
        return {
            "content_features": content_statistics["content_features"],
            "gram_matrices": style_statistics["gram_matrices"],
        }

    def __call__(self, image: Tensor, targets: StyleStatistics) -> dict[str, Tensor]:
        """Compute the three weighted losses of a normalized (1, 3, H, W) `image`."""
        statistics = self.compute_statistics(image)
        content_loss = F.mse_loss(statistics["content_features"], targets["content_features"])
        layer_losses = [
            F.mse_loss(statistics["gram_matrices"][layer], target_gram)
            for layer, target_gram in targets["gram_matrices"].items()
        ]
        style_loss = torch.stack(layer_losses).sum()
        tv_loss = total_variation(image).to(content_loss.device)
        return {
            "content": self.content_weight * content_loss,
            "style": self.style_weight * style_loss,
            "total variation": self.tv_weight * tv_loss,
        }


@dataclass
class TiledStyleTransferLoss(StyleTransferLoss):
    """The same losses, with bounded memory for an image of more than `max_untiled_pixels`.

    Its tiles have whole rows and about `tile_pixels` pixels, and the backward pass
    recomputes their activations.
    """

    max_untiled_pixels: int = MAX_UNTILED_PIXELS
    tile_pixels: int = TILE_PIXELS

    def compute_statistics(self, image: Tensor) -> StyleStatistics:
        """Combine the statistics of the tiles of a normalized (1, 3, H, W) `image`."""
        height, width = image.shape[2:]
        if height * width <= self.max_untiled_pixels:
            return super().compute_statistics(image)
        max_stride = compute_stride(self.vgg, max(self.content_layer, *self.style_layers))
        tile_height = max_stride * math.ceil(self.tile_pixels / width / max_stride)
        compute_tile = partial(checkpoint, self._compute_tile_statistics, use_reentrant=False)
        tops = range(0, height - max_stride + 1, tile_height)  # every tile has a row of features
        tiles = [compute_tile(image, *rows) for rows in pairwise([*tops, height])]
        return {
            "content_features": torch.cat([tile["content_features"] for tile in tiles], dim=2),
            "gram_matrices": {
                layer: torch.stack([tile["gram_matrices"][layer] for tile in tiles]).sum(dim=0)
                for layer in self.style_layers
            },
        }

    def _compute_tile_statistics(self, image: Tensor, top: int, bottom: int) -> StyleStatistics:
        """Compute the contribution of rows `top` to `bottom` to the statistics of `image`."""
        layers = [self.content_layer, *self.style_layers]
        overlap = compute_context_size(self.vgg, max(layers))
        first_row = max(0, top - overlap)
        features = extract_features(self.vgg, image[:, :, first_row : bottom + overlap], layers)
        gram_matrices = {}
        for layer in set(layers):
            stride = compute_stride(self.vgg, layer)
            rows = slice((top - first_row) // stride, (bottom - first_row) // stride)
            features[layer] = features[layer][:, :, rows]
            row_fraction = features[layer].shape[2] / (image.shape[2] // stride)
            if layer in self.style_layers:
                gram_matrices[layer] = row_fraction * gram_matrix(features[layer])
        return {"content_features": features[self.content_layer], "gram_matrices": gram_matrices}
