"""The time of style transfer: to d2l's final loss, and for an upload at the default size.

`python -m benchmarks.style_transfer` times only the upload.
"""

from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter

import torch.nn.functional as F
from torch import Tensor
from torch.optim import Adam
from torch.optim.lr_scheduler import StepLR

from benchmarks.results import ResultRow, format_duration, make_speedup_row
from d2lnotes.datasets import get_sample_image_path, read_image
from d2lnotes.lessons.style_transfer.session import DEFAULT_OUTPUT_SIZE, ImageFile
from d2lnotes.models.backbones.vgg import load_pretrained_vgg16
from d2lnotes.models.style import ImagePyramid, StyleStatistics, StyleTransferLoss
from d2lnotes.training.loop import sum_loss_terms
from d2lnotes.training.recipes.coarse_to_fine import CoarseToFineStylizer
from d2lnotes.training.recipes.style_transfer import StyleTransferConfig, optimize_image

CONFIG = replace(StyleTransferConfig(), style_weight=1e4, tv_weight=10)  # d2l's loss weights
IMAGE_SIZE = (160, 240)
STEP_COUNTS = (80, 120, 170, 240, 340)  # tried in order, until a run reaches the target loss
MAX_LOSS_RATIO = 1.05
PEER_NUM_STEPS = 500
MAX_UPLOAD_SECONDS = 90


def read_resized_sample(name: str) -> Tensor:
    """Read the bundled image `name` at `IMAGE_SIZE`."""
    image = read_image(get_sample_image_path(name))
    return F.interpolate(image[None], IMAGE_SIZE, mode="bilinear", antialias=True)[0]


def run_peer_recipe(
    loss_fn: StyleTransferLoss, targets: StyleStatistics, initial_image: Tensor
) -> tuple[float, float]:
    """Minimize `loss_fn` for `targets` with Adam on the pixels of `initial_image`.

    Returns:
        The final loss, and the seconds until the loss first fell to `MAX_LOSS_RATIO` times it.
    """
    pixel_model = ImagePyramid(initial_image, num_levels=1)
    optimizer = Adam(pixel_model.parameters(), lr=0.3)
    scheduler = StepLR(optimizer, step_size=50, gamma=0.8)
    losses, elapsed_seconds = [], []
    start_time = perf_counter()
    for _ in range(PEER_NUM_STEPS):
        optimizer.zero_grad()
        loss, _ = sum_loss_terms(loss_fn(pixel_model(), targets))
        losses.append(loss.item())
        elapsed_seconds.append(perf_counter() - start_time)
        loss.backward()
        optimizer.step()
        scheduler.step()
    target_loss = MAX_LOSS_RATIO * losses[-1]
    first_step_at_target = next(
        step for step, step_loss in enumerate(losses) if step_loss <= target_loss
    )
    return losses[-1], elapsed_seconds[first_step_at_target]


def run_chapter_recipe(
    loss_fn: StyleTransferLoss, targets: StyleStatistics, initial_image: Tensor, num_steps: int
) -> tuple[float, float]:
    """Run chapter 11's recipe for `num_steps`. Return its final loss, and the seconds taken."""
    pyramid = ImagePyramid(initial_image)
    start_time = perf_counter()
    history = optimize_image(pyramid, loss_fn, targets, replace(CONFIG, num_steps=num_steps))
    return history.losses[-1], perf_counter() - start_time


def compare_recipes() -> ResultRow:
    """Return a row that compares the two recipes on one pair of images."""
    vgg = load_pretrained_vgg16()
    loss_fn = StyleTransferLoss(vgg, CONFIG.content_weight, CONFIG.style_weight, CONFIG.tv_weight)
    content_image = read_resized_sample("chelsea")
    targets = loss_fn.compute_targets(content_image, read_resized_sample("harvest"))
    peer_loss, peer_seconds = run_peer_recipe(loss_fn, targets, content_image)
    for num_steps in STEP_COUNTS:
        loss, seconds = run_chapter_recipe(loss_fn, targets, content_image, num_steps)
        has_reached_target = loss <= MAX_LOSS_RATIO * peer_loss
        if has_reached_target:
            break
    workload = "Style transfer to within 5% of d2l's final loss"
    row = make_speedup_row(workload, seconds, peer_seconds, target_speedup=4)
    return row._replace(
        result=f"{row.result} ({num_steps} steps, ending {loss / peer_loss - 1:+.1%} from it)",
        meets_target=row.meets_target and has_reached_target,
    )


def time_upload() -> ResultRow:
    """Return a row with the time to stylize a square image (the slowest) at the default size."""
    vgg = load_pretrained_vgg16()
    start_time = perf_counter()
    content_file = ImageFile.from_path(get_sample_image_path("astronaut"))
    content_image = content_file.read_resized(DEFAULT_OUTPUT_SIZE)
    style_image = read_image(get_sample_image_path("starry_night"))
    CoarseToFineStylizer(vgg, content_image, style_image, StyleTransferConfig()).run_stages()
    seconds = perf_counter() - start_time
    return ResultRow(
        f"Stylizing an upload at {DEFAULT_OUTPUT_SIZE}×{DEFAULT_OUTPUT_SIZE}",
        format_duration(seconds),
        "",
        f"{MAX_UPLOAD_SECONDS} s",
        seconds <= MAX_UPLOAD_SECONDS,
    )


def run_benchmark() -> Iterator[ResultRow]:
    """Yield the rows of the recipe comparison and of the upload."""
    yield compare_recipes()
    yield time_upload()


if __name__ == "__main__":
    print(time_upload())
