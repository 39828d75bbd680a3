"""Parse Penn-Fudan's masks, in which each pedestrian has an instance id."""

from pathlib import Path

import numpy as np
from pycocotools import mask as coco_mask

from d2lnotes.datasets.formats.annotations import ImageAnnotation, ObjectAnnotation
from d2lnotes.datasets.segmentation.masks import read_index_mask

CLASS_NAME = "pedestrian"


def is_mask_file(path: Path) -> bool:
    """Return whether `path` is in Penn-Fudan's directory of masks."""
    return path.parent.name.lower() == "pedmasks"


def read_mask(path: Path) -> ImageAnnotation:
    """Derive boxes from the mask at `path`: the dataset's text files omit some pedestrians."""
    mask = np.asfortranarray(read_index_mask(path))  # pycocotools needs column-major order
    objects = []
    for instance_id in np.unique(mask[mask > 0]):
        rle = coco_mask.encode((mask == instance_id).view(np.uint8))
        x, y, width, height = coco_mask.toBbox(rle).tolist()
        box = [x, y, x + width, y + height]
        objects.append(ObjectAnnotation(CLASS_NAME, box, segmentation=rle))
    return ImageAnnotation(path, objects, stated_size=(mask.shape[1], mask.shape[0]))
