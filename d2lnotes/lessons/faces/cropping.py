"""Detecting the face in an image, and a draggable crop box around it."""

__lazy_modules__ = ["skimage.data", "skimage.feature"]  # slow to import

import math
from collections.abc import Callable

import numpy as np
from PIL import Image
from skimage.data import lbp_frontal_face_cascade_filename
from skimage.feature import Cascade
from torch import Tensor
from torchvision.transforms.functional import to_tensor

from d2lnotes.datasets.faces import FACE_HEIGHT, FACE_WIDTH
from d2lnotes.datasets.images import limit_size

IMAGE_SIZE = 1280  # the maximum longer side of the image that is cropped, in pixels
PREVIEW_SIZE = 320  # likewise, of the copy that is searched and drawn
CASCADE_WINDOW_SIZE = 24  # the smallest face that the cascade detects, in pixels
MIN_DETECTION_COUNT = 8  # overlapping windows that confirm a face
# The median detection in the ORL training images: its width, and the y of its center, in pixels.
ORL_FACE_WIDTH, ORL_FACE_CENTER_Y = 89, 62
ASPECT_RATIO = FACE_WIDTH / FACE_HEIGHT
MIN_BOX_HEIGHT = 16  # in preview pixels
HANDLE_RADIUS_FRACTION = 0.06  # of the preview's longer side


def detect_largest_face(image: Image.Image) -> tuple[float, float, float] | None:
    """Return the center x, center y and width of the largest frontal face in `image`, or None.

    The detector is OpenCV's cascade of local binary patterns, which scikit-image installs.
    """
    padding = CASCADE_WINDOW_SIZE  # the window around a tightly cropped face overhangs the image
    pixels = np.pad(np.asarray(image.convert("L")), padding, mode="edge")
    min_size = max(CASCADE_WINDOW_SIZE, min(image.size) // 8)
    detections = Cascade(lbp_frontal_face_cascade_filename()).detect_multi_scale(
        pixels,
        scale_factor=1.1,
        step_ratio=1,
        min_size=(min_size, min_size),
        max_size=pixels.shape,
        min_neighbor_number=MIN_DETECTION_COUNT,
    )
    if not detections:
        return None
    face = max(detections, key=lambda detection: detection["width"])
    center_x = face["c"] + face["width"] / 2 - padding
    center_y = face["r"] + face["height"] / 2 - padding
    return center_x, center_y, face["width"]


class FaceImage:
    """The `image` of the person `name`, with a crop box in the training images' aspect ratio.

    Attributes:
        box: (x1, y1, x2, y2) in pixels of `preview`. It starts at its maximum size.
        is_box_placed: False while the detector has found no face and the box is unmoved.
        embedding: the cached embedding of the crop at `embedded_box`, if that crop is usable.
    """

    def __init__(self, image: Image.Image, name: str) -> None:
        self.name = name
        self.image = limit_size(image, IMAGE_SIZE)
        self.preview = limit_size(self.image, PREVIEW_SIZE)
        self.embedding: Tensor | None = None
        self.embedded_box: tuple[float, ...] | None = None
        self.set_box(self.preview.width / 2, self.preview.height / 2, math.inf)

    def set_box(self, center_x: float, center_y: float, height: float) -> None:
        """Set `box` as near to the given center and `height` as the bounds of `preview` allow."""
        image_width, image_height = self.preview.size
        height = min(max(height, MIN_BOX_HEIGHT), image_height, image_width / ASPECT_RATIO)
        width = height * ASPECT_RATIO
        x1 = max(0, min(center_x - width / 2, image_width - width))
        y1 = max(0, min(center_y - height / 2, image_height - height))
        self.box = (x1, y1, x1 + width, y1 + height)
        self.is_box_placed = True

    def move_box_to_face(self) -> None:
        """Frame the largest face as the training faces are framed, or clear `is_box_placed`."""
        face = detect_largest_face(self.preview)
        if face is None:
            self.is_box_placed = False
            return
        center_x, center_y, face_width = face
        scale = face_width / ORL_FACE_WIDTH
        offset_y = scale * (FACE_HEIGHT / 2 - ORL_FACE_CENTER_Y)
        self.set_box(center_x, center_y + offset_y, scale * FACE_HEIGHT)

    def crop_face(self) -> Tensor:
        """Return the contents of `box` as a grayscale (1, 112, 92) image in [0, 1]."""
        scales = np.divide(self.image.size, self.preview.size)
        x1, y1, x2, y2 = (np.reshape(self.box, (2, 2)) * scales).round().flatten().tolist()
        crop = self.image.crop((x1, y1, max(x2, x1 + 1), max(y2, y1 + 1)))
        return to_tensor(crop.convert("L").resize((FACE_WIDTH, FACE_HEIGHT)))

    def start_drag(self, start_x: float, start_y: float) -> Callable[[float, float], None]:
        """Return the pointer callback for a press at (`start_x`, `start_y`) in `preview`.

        A press near a corner resizes `box` about its center, one inside it moves it, and any other
        press first centers it on the pointer.
        """
        x1, y1, x2, y2 = self.box
        press = (start_x, start_y)
        center = ((x1 + x2) / 2, (y1 + y2) / 2)
        height = y2 - y1
        corner_distance = min(math.dist(press, (x, y)) for x in (x1, x2) for y in (y1, y2))
        handle_radius = HANDLE_RADIUS_FRACTION * max(self.preview.size)
        press_radius = math.dist(press, center)
        if corner_distance < min(handle_radius, press_radius):
            return lambda x, y: self.set_box(
                *center, height * math.dist((x, y), center) / press_radius
            )
        is_inside = x1 <= start_x <= x2 and y1 <= start_y <= y2
        center_x, center_y = center if is_inside else press
        return lambda x, y: self.set_box(center_x + x - start_x, center_y + y - start_y, height)
