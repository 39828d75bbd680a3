"""python -m tools.write_checkpoint_fixture    save a test checkpoint in the current format

Run it after incrementing `FORMAT_VERSION`, and keep the files of released versions.
"""

import json
from pathlib import Path

import torch

from d2lnotes.datasets import get_sample_image_path, read_image
from d2lnotes.models import Classifier, save_checkpoint
from d2lnotes.models.checkpoint import FORMAT_VERSION

FIXTURES_DIRECTORY = Path(__file__).resolve().parents[1] / "tests" / "fixtures" / "checkpoints"
CLASS_NAMES = ["cat", "狗"]
IMAGE_NAME = "chelsea"


@torch.no_grad()
def write_checkpoint_fixture() -> None:
    """Save an untrained classifier with one altered backbone tensor, and an image's logits."""
    torch.manual_seed(0)
    model = Classifier(len(CLASS_NAMES), image_size=96).eval()
    next(model.backbone.parameters()).mul_(0.9)
    path = FIXTURES_DIRECTORY / f"format-{FORMAT_VERSION}.safetensors"
    save_checkpoint(model, path, CLASS_NAMES)
    (logits,) = model([read_image(get_sample_image_path(IMAGE_NAME))]).tolist()
    expected = {"class_names": CLASS_NAMES, "image_name": IMAGE_NAME, "logits": logits}
    path.with_suffix(".json").write_text(json.dumps(expected, indent=2) + "\n", encoding="ascii")


if __name__ == "__main__":
    write_checkpoint_fixture()
