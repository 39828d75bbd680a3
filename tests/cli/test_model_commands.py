"""`d2lnotes train`, `evaluate` and `predict`, on MobileNet and for a few steps."""

import json
import os
import signal
import subprocess
import sys

import pytest

from d2lnotes.cli import model_commands
from d2lnotes.jupyter.chapters import ChapterError
from d2lnotes.models import Classifier, load_checkpoint
from d2lnotes.models.backbones import BACKBONES
from d2lnotes.training import pipelines
from tests.helpers.cli import invoke_command, run_cli
from tests.helpers.detection_files import IMAGE, POLYGON, make_coco, write_files
from tests.helpers.images import write_class_directories, write_segmentation_directory

QUICK_OPTIONS = ("--backbone", "mobilenet", "--steps", "2", "--device", "cpu")
BOX_METRIC_NAMES = {"map50", "map50_voc07", "map50_95"}
# Runs the command, which sends itself a signal in the first optimizer step.
SIGNAL_SCRIPT = """\
import signal, sys
from torch.optim.optimizer import register_optimizer_step_pre_hook
from d2lnotes.cli.app import main
signal_number = int(sys.argv.pop(1))
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
register_optimizer_step_pre_hook(lambda *_: signal.raise_signal(signal_number))
main()
"""


def write_instance_dataset(root):
    """Write 8 images with a mask of a 猫 each, and their labels in GB18030."""
    images = {f"{index}.png": IMAGE for index in range(8)}
    objects_by_image = {name: [{"segmentation": POLYGON}] for name in images}
    document = make_coco(objects_by_image, categories=[{"id": 1, "name": "猫"}])
    labels = json.dumps(document, ensure_ascii=False).encode("gb18030")
    return write_files(root, images | {"labels.json": labels})


def test_choices_equal_those_of_the_library():
    assert set(model_commands.ModelName) == pipelines.DATASET_CLASSES.keys()
    assert set(model_commands.BackboneName) == BACKBONES.keys()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model_name", "write_dataset_fn", "metric_names", "index_file_name"),
    [
        ("classifier", write_class_directories, {"accuracy"}, "predictions.csv"),
        ("yolo", write_instance_dataset, BOX_METRIC_NAMES, "predictions.json"),
        ("faster-rcnn", write_instance_dataset, BOX_METRIC_NAMES, "predictions.json"),
        (
            "mask-rcnn",
            write_instance_dataset,
            BOX_METRIC_NAMES | {"map50_mask", "map50_95_mask"},
            "predictions.json",
        ),
        ("fcn", lambda root: write_segmentation_directory(root, 8), {"miou"}, "classes.csv"),
    ],
)
def test_trained_checkpoint_evaluates_equally_and_predicts(
    tmp_path, model_name, write_dataset_fn, metric_names, index_file_name
):
    root = write_dataset_fn(tmp_path / "数据 data")
    path = tmp_path / "new" / "model.safetensors"
    data_options = ("--data", root, "--encoding", "gb18030", "--json")
    train_output = invoke_command("train", model_name, "--out", path, *data_options, *QUICK_OPTIONS)
    report = json.loads(train_output)
    assert report.keys() == {"metrics", "num_train_images", "num_test_images", "seconds"}
    assert report["metrics"].keys() == metric_names
    assert (report["num_train_images"], report["num_test_images"]) == (6, 2)
    assert list(path.parent.iterdir()) == [path]

    evaluation = json.loads(invoke_command("evaluate", path, *data_options, "--device", "cpu"))
    assert evaluation.keys() == {"metrics", "num_test_images", "seconds"}
    assert evaluation["metrics"] == report["metrics"]

    invoke_command("predict", path, next(root.rglob("0.png")), "--out", tmp_path / "output")
    assert (tmp_path / "output" / index_file_name).is_file()
    assert (tmp_path / "output" / "overlays" / "0.jpg").is_file()


@pytest.mark.slow
def test_evaluate_renames_classes_and_scores_all_images(tmp_path):
    path = tmp_path / "model.safetensors"
    root = write_class_directories(tmp_path / "train")
    invoke_command("train", "classifier", "--data", root, "--out", path, *QUICK_OPTIONS)
    other_root = write_class_directories(tmp_path / "other", ("mug", "pencil"))
    command = ("evaluate", path, "--data", other_root)
    with pytest.raises(ChapterError, match=r"\(mug, pencil\).*\(cup, pen\).*--rename"):
        invoke_command(*command)
    with pytest.raises(ChapterError, match=r"--rename must .*got 'cup=mug'"):
        invoke_command(*command, "--rename", "cup=mug")
    output = invoke_command(*command, "--rename=mug=cup", "--rename=pencil=pen", "--split=all")
    assert output.startswith("accuracy: ")
    assert "num_test_images: 8\n" in output


def test_train_rejects_an_existing_output_before_reading_the_data(tmp_path):
    path = write_files(tmp_path, {"model.safetensors": "work"}) / "model.safetensors"
    with pytest.raises(ChapterError, match="already exists"):
        invoke_command("train", "yolo", "--data", tmp_path / "absent", "--out", path)
    with pytest.raises(OSError, match=r"model\.safetensors"):
        invoke_command("train", "yolo", "--data", tmp_path / "absent", "--out", path / "a")
    assert path.read_text() == "work"


def test_train_keeps_both_files_if_the_output_is_created_concurrently(tmp_path, monkeypatch):
    def create_output_during_training(model_name, dataset, **options):
        path.write_text("another run")
        model = Classifier(len(dataset.class_names))
        model.class_names = dataset.class_names
        return model

    path = tmp_path / "model.safetensors"
    monkeypatch.setattr(pipelines, "train_model", create_output_during_training)
    root = write_class_directories(tmp_path / "data")
    invoke_command("train", "classifier", "--data", root, "--out", path)
    assert path.read_text() == "another run"
    assert load_checkpoint(tmp_path / "model-2.safetensors").class_names == ["cup", "pen"]


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals")
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_train_leaves_no_file(tmp_path, signal_number):
    root = write_instance_dataset(tmp_path / "data")
    temporary_directory = tmp_path / "temporary"
    temporary_directory.mkdir()
    command = [sys.executable, "-c", SIGNAL_SCRIPT, str(int(signal_number)), "train", "yolo"]
    command += ["--data", root, "--out", tmp_path / "model.safetensors", "--encoding", "gb18030"]
    environment = os.environ | {"TMPDIR": str(temporary_directory)}
    result = subprocess.run([*command, *QUICK_OPTIONS], env=environment, capture_output=True)
    assert result.returncode == 128 + signal_number, result.stderr
    assert (result.stdout, b"Traceback" in result.stderr) == (b"", False)
    assert sorted(tmp_path.iterdir()) == [root, temporary_directory]
    assert not [path for path in temporary_directory.rglob("*") if path.is_file()]


@pytest.mark.slow
def test_invalid_checkpoint_is_reported_in_one_line(tmp_path):
    write_files(tmp_path, {"model.pt": "text"})
    result = run_cli("evaluate", tmp_path / "model.pt", "--data", tmp_path, "--json")
    assert (result.returncode, result.stdout) == (1, "")
    (message,) = result.stderr.splitlines()
    assert "model.pt is not a d2lnotes checkpoint" in message
