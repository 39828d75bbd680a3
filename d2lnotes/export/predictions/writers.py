"""For each task, the file format of its predictions and their drawing on an image."""

import csv
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from pycocotools import mask as coco_mask
from torch import Tensor

from d2lnotes import ops
from d2lnotes.datasets.segmentation.classes import is_background
from d2lnotes.datasets.segmentation.masks import get_voc_color
from d2lnotes.export.predictions import drawing, paths
from d2lnotes.models.detection.transform import resize_boxes

NUM_DRAWN_CLASSES = 3  # of a classifier
MIN_DRAWN_PROBABILITY = 0.005  # lower ones would be shown as 0.00
MIN_LEGEND_FRACTION = 0.002  # of a mask's pixels
MAX_DRAWN_MASKS = 255  # so that their indices fit in uint8
SCORE_DIGITS = 5
COORDINATE_DIGITS = 2
FORMULA_PATTERN = re.compile(r"\s*[=+\-@]|[\t\r]")
SIGNED_NUMBER_PATTERN = re.compile(r"[+-]\d+(\.\d+)?")
VOC_PALETTE = [channel for label in range(256) for channel in get_voc_color(label)]


class DecodedImage(NamedTuple):
    """The names and the sizes, as (width, height), of an image that a model has received."""

    source: paths.InputImage
    size: tuple[int, int]  # of the upright file, which all written coordinates refer to
    input_size: tuple[int, int]  # which the model's output refers to


class PredictionWriter(ABC):
    """Writes the outputs of `predict_samples` for a model with `class_names`.

    Attributes:
        output_names: the files and directories that it creates, besides the overlays.
    """

    output_names: tuple[str, ...]

    def __init__(self, class_names: Sequence[str]) -> None:
        self.class_names = class_names

    @abstractmethod
    def write_image(
        self, directory: Path, image: DecodedImage, output: Any, overlay: Image.Image
    ) -> Any:
        """Draw the `output` for `image` on `overlay`, and return a record for `write_index`."""

    @abstractmethod
    def write_index(self, directory: Path, records: Sequence[Any]) -> None:
        """Write the file in `directory` that covers all images, from their `records`."""


class ClassificationWriter(PredictionWriter):
    """Writes a CSV file with the most probable class of each image."""

    output_names = (paths.LABELS_FILE_NAME,)

    def write_image(
        self, directory: Path, image: DecodedImage, output: Tensor, overlay: Image.Image
    ) -> tuple[str, str, float]:
        """List the top classes of (num_classes,) probabilities `output`, and return a CSV row."""
        probabilities = output.tolist()
        top_labels = output.argsort(descending=True, stable=True)[:NUM_DRAWN_CLASSES].tolist()
        best_label = top_labels[0]
        labels = [
            label
            for label in top_labels
            if label == best_label or probabilities[label] >= MIN_DRAWN_PROBABILITY
        ]
        texts = [f"{self.class_names[label]} {probabilities[label]:.2f}" for label in labels]
        drawing.draw_legend(overlay, texts, list(map(drawing.get_color, labels)))
        score = round(probabilities[best_label], SCORE_DIGITS)
        return image.source.file_name, self.class_names[best_label], score

    def write_index(self, directory: Path, records: Sequence[Any]) -> None:
        """Write the rows in `records` under a header."""
        write_csv(directory / paths.LABELS_FILE_NAME, [("file_name", "label", "score"), *records])


class SegmentationWriter(PredictionWriter):
    """Writes a palette PNG of labels for each image, and a CSV file of the classes."""

    output_names = (paths.MASKS_DIRECTORY_NAME, paths.CLASSES_FILE_NAME)

    def write_image(
        self, directory: Path, image: DecodedImage, output: Tensor, overlay: Image.Image
    ) -> None:
        """Save the (h, w) labels `output` at the size of `image`, and tint `overlay` with them."""
        mask = Image.fromarray(output.numpy()).resize(image.size, Image.Resampling.NEAREST)
        mask.putpalette(VOC_PALETTE)
        mask_path = directory / paths.MASKS_DIRECTORY_NAME / f"{image.source.output_stem}.png"
        mask_path.parent.mkdir(parents=True, exist_ok=True)
        mask.save(mask_path)

        colors = [
            None if is_background(name) else drawing.get_color(label)
            for label, name in enumerate(self.class_names)
        ]
        drawing.draw_regions(overlay, output.numpy(), colors)
        fractions = np.bincount(output.numpy().ravel()) / output.numel()
        labels = [
            label
            for label in np.argsort(-fractions).tolist()
            if colors[label] and fractions[label] >= MIN_LEGEND_FRACTION
        ]
        texts = [self.class_names[label] for label in labels]
        drawing.draw_legend(overlay, texts, list(map(drawing.get_color, labels)))

    def write_index(self, directory: Path, records: Sequence[Any]) -> None:
        """Write each class's pixel value, name and palette color."""
        rows = [(label, name, *get_voc_color(label)) for label, name in enumerate(self.class_names)]
        write_csv(directory / paths.CLASSES_FILE_NAME, [("value", "name", "r", "g", "b"), *rows])


class DetectionWriter(PredictionWriter):
    """Writes a COCO dataset of the detections whose score is at least `score_threshold`."""

    output_names = (paths.COCO_FILE_NAME,)

    def __init__(self, class_names: Sequence[str], score_threshold: float) -> None:
        super().__init__(class_names)
        self.score_threshold = score_threshold

    def write_image(
        self, directory: Path, image: DecodedImage, output: ops.Prediction, overlay: Image.Image
    ) -> tuple[DecodedImage, list[dict[str, Any]]]:
        """Draw the prediction `output` on `overlay`, and return `image` with its annotations."""
        score_order = output["scores"].argsort(descending=True, stable=True)
        kept_indices = score_order[output["scores"][score_order] >= self.score_threshold]
        prediction = {key: values[kept_indices] for key, values in output.items()}
        if "masks" in prediction:
            prediction["masks"] = prediction["masks"][:, 0]
        self._draw_prediction(overlay, prediction, image.input_size)
        return image, _convert_to_annotations(prediction, image)

    def write_index(self, directory: Path, records: Sequence[Any]) -> None:
        """Write the images and annotations in `records`. Every id starts at 1, as in COCO."""
        images: list[dict[str, Any]] = []
        annotations: list[dict[str, Any]] = []
        for image_id, (image, image_annotations) in enumerate(records, start=1):
            width, height = image.size
            file_name = image.source.file_name
            images.append(
                {"id": image_id, "file_name": file_name, "width": width, "height": height}
            )
            for annotation in image_annotations:
                annotations.append({"id": len(annotations) + 1, "image_id": image_id} | annotation)
        document = {
            "info": {"description": "Predictions of a d2lnotes model"},
            "categories": [
                {"id": label + 1, "name": name} for label, name in enumerate(self.class_names)
            ],
            "images": images,
            "annotations": annotations,
        }
        # ASCII, because pycocotools opens a file in the system's encoding.
        (directory / paths.COCO_FILE_NAME).write_text(json.dumps(document), encoding="ascii")

    def _draw_prediction(
        self, overlay: Image.Image, prediction: ops.Prediction, input_size: tuple[int, int]
    ) -> None:
        """Draw `prediction`, in the pixels of `input_size` and by decreasing score."""
        labels = prediction["labels"].tolist()
        colors = list(map(drawing.get_color, labels))
        if "masks" in prediction and labels:
            # A color for each instance, so that adjacent masks of one class stay distinct.
            colors = list(map(drawing.get_color, range(len(labels))))
            masks = prediction["masks"][:MAX_DRAWN_MASKS].numpy()
            indices = np.zeros(masks.shape[1:], dtype=np.uint8)
            for index in reversed(range(len(masks))):
                indices[masks[index]] = index + 1
            drawing.draw_regions(overlay, indices, [None, *colors[:MAX_DRAWN_MASKS]])
        boxes = resize_boxes(prediction["boxes"], input_size[::-1], overlay.size[::-1])
        texts = [
            f"{self.class_names[label]} {score:.2f}"
            for label, score in zip(labels, prediction["scores"].tolist(), strict=True)
        ]
        drawing.draw_boxes(overlay, boxes.tolist(), texts, colors)


def write_csv(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    """Write `rows` so that a spreadsheet detects UTF-8, and evaluates no cell as a formula."""
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        # Quotes keep a cell whole where the spreadsheet also splits at semicolons or tabs.
        writer = csv.writer(file, quoting=csv.QUOTE_STRINGS)
        writer.writerows([_escape_formula(cell) for cell in row] for row in rows)


def _escape_formula(cell: Any) -> Any:
    """Prefix `cell` with an apostrophe if it is text that a spreadsheet would evaluate."""
    is_formula = isinstance(cell, str) and FORMULA_PATTERN.match(cell)
    return f"'{cell}" if is_formula and not SIGNED_NUMBER_PATTERN.fullmatch(cell) else cell


def _convert_to_annotations(
    prediction: ops.Prediction, image: DecodedImage
) -> list[dict[str, Any]]:
    """Convert `prediction`, with any boolean (M, h, w) masks, to COCO annotations of `image`."""
    corners = resize_boxes(prediction["boxes"], image.input_size[::-1], image.size[::-1])
    corners = torch.round(corners.double(), decimals=COORDINATE_DIGITS)
    boxes = ops.box_convert(corners, "xyxy", "xywh").round(decimals=COORDINATE_DIGITS).tolist()
    labels, scores = prediction["labels"].tolist(), prediction["scores"].tolist()
    annotations = [
        {
            "category_id": label + 1,
            "bbox": box,
            "score": round(score, SCORE_DIGITS),
            "area": round(box[2] * box[3], COORDINATE_DIGITS),
            "iscrowd": 0,
        }
        for box, label, score in zip(boxes, labels, scores, strict=True)
    ]
    if "masks" in prediction:
        for annotation, mask in zip(annotations, prediction["masks"], strict=True):
            annotation.update(_encode_mask(mask, image.size))
    return annotations


def _encode_mask(mask: Tensor, size: tuple[int, int]) -> dict[str, Any]:
    """Resize a boolean `mask` to (width, height) `size`, and return its COCO RLE and area."""
    # RLE is column-major, and it is cheaper to transpose before resizing.
    transposed_mask = Image.fromarray(mask.numpy().view(np.uint8).T)
    transposed_mask = transposed_mask.resize(size[::-1], Image.Resampling.NEAREST)
    rle = coco_mask.encode(np.array(transposed_mask).T)
    segmentation = {"size": rle["size"], "counts": rle["counts"].decode("ascii")}
    return {"segmentation": segmentation, "area": int(coco_mask.area(rle))}
