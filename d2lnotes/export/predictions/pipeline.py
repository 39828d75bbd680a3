"""From image files to an output directory: threads read and write, while the model runs."""

import math
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor, nn
from torchvision.transforms.v2.functional import pil_to_tensor
from tqdm import tqdm

from d2lnotes import models
from d2lnotes.datasets.images import compute_geometric_mean, open_image, open_image_file
from d2lnotes.datasets.inspection import get_upright_size
from d2lnotes.export.predictions.paths import (
    OVERLAYS_DIRECTORY_NAME,
    InputImage,
    find_input_images,
)
from d2lnotes.export.predictions.writers import (
    ClassificationWriter,
    DecodedImage,
    DetectionWriter,
    PredictionWriter,
    SegmentationWriter,
)
from d2lnotes.runtime.staging import create_staging_directory
from d2lnotes.training.inference import (
    MAX_THREADS,
    get_max_input_pixels,
    predict_samples,
    prefetch,
    prepare_image,
)

JPEG_OPTIONS: dict[str, Any] = {"quality": 90, "subsampling": 0}  # keeps colored edges sharp


def write_predictions(
    model: nn.Module, input_paths: Sequence[Path], output_directory: Path, score_threshold: float
) -> int:
    """Write the predictions of `model` to `output_directory`, and return the number of images.

    No existing file is replaced, and the output appears only when it is complete. An unreadable
    image is named on standard error, and skipped.

    Args:
        model: a model from `load_checkpoint`.
        input_paths: image files, and directories to search.
        score_threshold: the minimum score of a detection that is written.
    """
    writer = _create_writer(model, score_threshold)
    output_names = (OVERLAYS_DIRECTORY_NAME, *writer.output_names)
    _validate_output_names(output_directory, output_names)
    sources = find_input_images(input_paths, output_directory)
    unwritable_message = f"{output_directory} cannot be written: choose another directory"
    with create_staging_directory(output_directory, unwritable_message) as staging_directory:
        results = predict_samples(model, _read_inputs(sources, model))
        pending_records = prefetch(
            partial(_write_result, writer, staging_directory), results, buffer_size=MAX_THREADS
        )
        records = list(
            tqdm(pending_records, "predicting", len(sources), leave=False, delay=1, unit="image")
        )
        if not records:
            raise ValueError("No input is a readable image: pass JPEG or PNG files.")
        writer.write_index(staging_directory, records)
        _validate_output_names(output_directory, output_names)
        for name in output_names:
            (staging_directory / name).rename(output_directory / name)
    return len(records)


def _create_writer(model: Any, score_threshold: float) -> PredictionWriter:
    class_names = model.class_names
    if isinstance(model, models.Classifier):
        return ClassificationWriter(class_names)
    if isinstance(model, models.FCN):
        return SegmentationWriter(class_names)
    return DetectionWriter(class_names, score_threshold)


def _validate_output_names(output_directory: Path, output_names: Sequence[str]) -> None:
    """Raise FileExistsError if any of `output_names` exists in `output_directory`."""
    for name in output_names:
        if (output_directory / name).exists(follow_symlinks=False):
            raise FileExistsError(
                f"{output_directory / name} already exists: give --out a new directory."
            )


def _read_inputs(
    sources: Sequence[InputImage], model: nn.Module
) -> Iterator[tuple[Tensor, DecodedImage]]:
    """Yield each readable one of `sources` as an input of `model`, and report the others."""

    def try_read_input(source: InputImage) -> tuple[Tensor, DecodedImage] | str:
        try:
            return _read_input(source, model)
        except (ValueError, OSError) as error:
            return f"Skipped an image. {error}"

    for sample_or_message in prefetch(try_read_input, sources):
        if isinstance(sample_or_message, str):
            tqdm.write(sample_or_message, file=sys.stderr)
        else:
            yield sample_or_message


def _read_input(source: InputImage, model: nn.Module) -> tuple[Tensor, DecodedImage]:
    """Decode `source` at the size that `model` needs, and find the upright size of its file."""
    min_size = math.ceil(math.sqrt(get_max_input_pixels(model)))
    image = open_image(source.path, min_size, size_fn=compute_geometric_mean)
    with open_image_file(source.path) as file:
        size = get_upright_size(file)
    pixels = prepare_image(pil_to_tensor(image), model)
    _, input_height, input_width = pixels.shape
    return pixels, DecodedImage(source, size, (input_width, input_height))


def _write_result(
    writer: PredictionWriter, directory: Path, result: tuple[Any, DecodedImage]
) -> Any:
    """Write the files of one `result` of `predict_samples`, and return its record.

    The image is decoded again, so that no queue holds images at their full size.
    """
    output, image = result
    overlay = open_image(image.source.path)
    record = writer.write_image(directory, image, output, overlay)
    overlay_path = directory / OVERLAYS_DIRECTORY_NAME / f"{image.source.output_stem}.jpg"
    overlay_path.parent.mkdir(parents=True, exist_ok=True)
    overlay.save(overlay_path, **JPEG_OPTIONS)
    return record
