"""Models whose predictions follow from an image's colors, so that the correct scores are known.

Label i is the channel i: red, green or blue. None of them has a backbone.
"""

import torch
from PIL import Image
from torch import nn
from torchvision.ops import masks_to_boxes

from d2lnotes import models
from tests.helpers.images import make_unique_image

COLOR_NAMES = ["red", "green", "blue"]
RGB_BY_NAME = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255)}


def make_color_image(box_by_color, size=(64, 32)):
    """Make a unique, dark image of `size` with a rectangle for each entry of `box_by_color`."""
    image = make_unique_image((8, 8)).point(lambda value: value // 8)
    image = image.resize(size, Image.Resampling.NEAREST)
    for color_name, box in box_by_color.items():
        image.paste(RGB_BY_NAME[color_name], tuple(box))
    return image


class ColorModel(nn.Module):
    """Records the size of each batch in `batch_sizes`."""

    def __init__(self, class_names):
        nn.Module.__init__(self)
        self.class_names = list(class_names)
        self.batch_sizes = []

    def forward(self, images):
        assert not self.training
        self.batch_sizes.append(len(images))
        return self.predict(images)


class ColorClassifier(ColorModel, models.Classifier):
    def __init__(self, class_names=COLOR_NAMES):
        super().__init__(class_names)

    def predict(self, images):
        return torch.stack([5 * image.amax(dim=(1, 2)) for image in images])


class ColorSegmenter(ColorModel, models.FCN):
    """Label 0 is a dark pixel, and the channels follow."""

    def __init__(self, class_names=("background", *COLOR_NAMES)):
        super().__init__(class_names)

    def predict(self, images):
        return torch.cat([torch.full_like(images[:, :1], 0.5), images], dim=1)


class ColorDetector(ColorModel):
    """Detects one object for each channel that is bright anywhere, scored by `SCORES`."""

    SCORES = torch.tensor([0.6, 0.9, 0.2])

    def __init__(self, class_names=COLOR_NAMES, with_masks=False):
        super().__init__(class_names)
        self.with_masks = with_masks

    def predict(self, images):
        return [self.detect_colors(image) for image in images]

    def detect_colors(self, image):
        (labels,) = (image.amax(dim=(1, 2)) > 0.5).nonzero(as_tuple=True)
        masks = image[labels] > 0.5
        boxes = masks_to_boxes(masks) + torch.tensor([0, 0, 1, 1])
        prediction = {"boxes": boxes, "labels": labels, "scores": self.SCORES[labels]}
        return prediction | ({"masks": masks[:, None].float()} if self.with_masks else {})
