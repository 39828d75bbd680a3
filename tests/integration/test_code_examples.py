"""The manual's and the chapters' Markdown examples run, for two steps, on small datasets."""

import re
import shlex
from pathlib import Path

import nbformat
import pytest
import torch

from d2lnotes import datasets, models, training
from d2lnotes.jupyter.chapters import find_chapter
from d2lnotes.training.recipes.yolo import YOLOConfig
from tests.helpers.cli import invoke_command
from tests.helpers.detection_files import IMAGE, format_voc, format_voc_object, write_files
from tests.helpers.images import write_class_directories, write_images, write_segmentation_directory

pytestmark = pytest.mark.slow
NUM_STEPS = 2
DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def example_datasets(tmp_path, monkeypatch):
    for directory in ("my_export", "shelves"):
        for index in range(8):
            content_by_file_name = {
                f"{index}.png": IMAGE,
                f"{index}.xml": format_voc(format_voc_object()),
            }
            write_files(tmp_path / directory, content_by_file_name)
    write_segmentation_directory(tmp_path / "roads")
    monkeypatch.chdir(tmp_path)


def run_examples(markdown, namespace):
    code = "\n".join(re.findall(r"```python\n(.*?)```", markdown, re.DOTALL))
    exec(re.sub(r"num_steps=\d+", f"num_steps={NUM_STEPS}", code), namespace)


def test_manual_example_trains_and_prints_map(capsys):
    run_examples((DOCS_DIRECTORY / "python.md").read_text(encoding="utf-8"), {})
    assert 0 <= float(capsys.readouterr().out.splitlines()[-1]) <= 1


def test_own_model_guide_runs_in_python_and_on_the_command_line(tmp_path):
    write_class_directories(tmp_path / "pets")
    write_images(tmp_path / "new_images", "a", "b", size=(80, 60))
    markdown = (DOCS_DIRECTORY / "your-own-model.md").read_text(encoding="utf-8")
    namespace = {}
    run_examples(re.sub(r"num_epochs = \d+", "num_epochs = 1", markdown), namespace)
    assert namespace["model"].class_names == ["cat"]
    assert len(namespace["predictions"]) == 2
    assert namespace["probabilities"].shape == (2,)
    assert namespace["mask"].shape == (60, 80)

    for command_line in re.findall(r"^d2lnotes (.+)", markdown, re.MULTILINE):
        arguments = shlex.split(command_line)
        if arguments[0] == "train":
            arguments += ["--backbone", "mobilenet", "--steps", NUM_STEPS]
        invoke_command(*arguments)
    assert Path("predictions/predictions.json").is_file()
    assert Path("predictions/overlays/a.jpg").is_file()


@pytest.mark.parametrize("chapter", ["06", "07", "08", "10"])
def test_chapter_example_trains_on_dataset_class(chapter):
    cells = nbformat.read(find_chapter(chapter), as_version=4).cells
    markdown = "\n".join(cell.source for cell in cells if "Dataset(" in cell.source)
    histories = []
    chapter_globals = {
        "fit": lambda *args, **kwargs: histories.append(training.fit(*args, **kwargs)),
        "AdamW": torch.optim.AdamW,
        "nn": torch.nn,
        "datasets": datasets,
        "FasterRCNN": models.FasterRCNN,
        "FCN": models.FCN,
        "config": YOLOConfig(),
        "num_steps": NUM_STEPS,
    }
    run_examples(markdown, chapter_globals)
    assert [len(history.losses) for history in histories] == [NUM_STEPS]
