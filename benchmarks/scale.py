"""Run chapter 07 on synthetic datasets in Pascal VOC's layout, up to the size of VOC2012."""

import random
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from torchvision.transforms.v2.functional import to_pil_image

from benchmarks.chapters import run_chapter
from benchmarks.results import ResultRow
from d2lnotes.datasets.scenes import SCENE_CLASS_NAMES, Scene, make_scenes

SMALL_DATASET_SIZE, LARGE_DATASET_SIZE = 1_700, 17_000
NUM_SCENES = 500
WIDTH, HEIGHT = 500, 375
SUBCLASSES_PER_CLASS = 5
MAX_TIME_RATIO = 10
MAX_MEMORY_GIGABYTES = 4
OBJECT_TEMPLATE = (
    "<object><name>class {}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin>"
    "<xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"
)


def format_annotation(scene: Scene, rng: random.Random) -> str:
    """Format the objects of `scene` as VOC XML, each with a random subclass of its class."""
    scale = scene.boxes.new_tensor([WIDTH, HEIGHT, WIDTH, HEIGHT]) / scene.image.shape[-1]
    boxes = (scene.boxes * scale).int().tolist()
    object_elements = []
    for label, box in zip(scene.labels.tolist(), boxes, strict=True):
        subclass = SUBCLASSES_PER_CLASS * label + rng.randrange(SUBCLASSES_PER_CLASS)
        object_elements.append(OBJECT_TEMPLATE.format(subclass, *box))
    return f"<annotation>{''.join(object_elements)}</annotation>"


def write_dataset(root: Path, num_images: int) -> None:
    """Write `num_images` images below `root`, repeating the scenes.

    Each repeat gets its own corner color, because the loader keeps identical images in one split.
    """
    image_directory = root / "JPEGImages"
    label_directory = root / "Annotations"
    image_directory.mkdir()
    label_directory.mkdir()
    rng = random.Random(0)
    for scene_index, scene in enumerate(make_scenes(NUM_SCENES)):
        image = to_pil_image(scene.image).resize((WIDTH, HEIGHT))
        annotation = format_annotation(scene, rng)
        for index in range(scene_index, num_images, NUM_SCENES):
            corner_color = tuple(rng.randbytes(3))
            image.paste(corner_color, (WIDTH - 16, HEIGHT - 16, WIDTH, HEIGHT))
            image.save(image_directory / f"{index}.jpg")
            (label_directory / f"{index}.xml").write_text(annotation, "utf-8")


def run_benchmark() -> Iterator[ResultRow]:
    """Yield the time and memory of chapter 07 on the large dataset, against the small one."""
    chapter_runs = []
    for num_images in (SMALL_DATASET_SIZE, LARGE_DATASET_SIZE):
        with TemporaryDirectory() as directory:
            write_dataset(Path(directory), num_images)
            chapter_runs.append(run_chapter("07", "--data", directory))
    small_run, large_run = chapter_runs
    num_classes = SUBCLASSES_PER_CLASS * len(SCENE_CLASS_NAMES)
    is_within_time_ratio = large_run["seconds"] <= MAX_TIME_RATIO * small_run["seconds"]
    yield ResultRow(
        f"Chapter 07 on {LARGE_DATASET_SIZE:,} images in {num_classes} classes",
        f"{large_run['seconds']:.0f} s, {large_run['gigabytes']:.2f} GB",
        f"{small_run['seconds']:.0f} s, {small_run['gigabytes']:.2f} GB on {SMALL_DATASET_SIZE:,}",
        f"{MAX_TIME_RATIO}× the time, {MAX_MEMORY_GIGABYTES} GB",
        is_within_time_ratio and large_run["gigabytes"] <= MAX_MEMORY_GIGABYTES,
    )
