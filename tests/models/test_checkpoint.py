import json
import os
import pickle
import random
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from d2lnotes import models
from d2lnotes.datasets import get_sample_image_path, read_image
from d2lnotes.models import checkpoint, load_checkpoint, save_checkpoint
from d2lnotes.models.backbones import create_backbone

FIXTURES_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "checkpoints"
CLASS_NAMES = ["猫", "=1+1"]
PREDICT_SCRIPT = """\
import sys, torch
from d2lnotes.models import load_checkpoint
images = torch.load(sys.argv[1])
with torch.no_grad():
    torch.save([load_checkpoint(path)(images) for path in sys.argv[2:]], sys.argv[1])
"""


@cache
def get_classifier():
    return models.Classifier(len(CLASS_NAMES)).eval()


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "我的 model.safetensors"
    save_checkpoint(get_classifier(), path, CLASS_NAMES)
    return path


def read_metadata(path):
    with safe_open(path, "pt") as file:
        return file.metadata()


def rewrite_checkpoint(path, metadata_overrides, tensor_overrides=None):
    """Override entries of the file `path`, with a valid checksum. None deletes a tensor."""
    metadata = read_metadata(path) | metadata_overrides
    tensors = load_file(path) | (tensor_overrides or {})
    tensors = {key: tensor.clone() for key, tensor in tensors.items() if tensor is not None}
    metadata["checksum"] = checkpoint.compute_checksum(metadata, tensors)
    save_file(tensors, path, metadata)


@torch.no_grad()
def perturb_parameters_(module):
    for parameter in module.parameters():
        parameter.add_(0.02 * torch.randn_like(parameter))


@pytest.mark.slow
def test_every_architecture_predicts_equally_in_a_new_process(tmp_path):
    torch.manual_seed(0)
    images = torch.rand(2, 3, 70, 90)
    cases = [(architecture, "mobilenet") for architecture in checkpoint.ARCHITECTURES]
    cases += [("Classifier", "dinov2"), ("Classifier", "resnet18")]
    paths, expected_outputs = [], []
    for architecture, backbone_name in cases:
        backbone = create_backbone(backbone_name)
        model = getattr(models, architecture)(2, backbone=backbone, image_size=128).eval()
        perturb_parameters_(model.head)
        paths.append(tmp_path / f"{architecture}-{backbone_name}.safetensors")
        save_checkpoint(model, paths[-1], CLASS_NAMES)
        assert not any(key.startswith("backbone.") for key in load_file(paths[-1]))
        with torch.no_grad():
            expected_outputs.append(model(images))
    exchange_path = tmp_path / "exchange.pt"
    torch.save(images, exchange_path)
    subprocess.run([sys.executable, "-c", PREDICT_SCRIPT, exchange_path, *paths], check=True)
    torch.testing.assert_close(torch.load(exchange_path), expected_outputs, rtol=0, atol=0)


def test_loaded_model_is_in_evaluation_mode_with_class_names(path):
    model = load_checkpoint(str(path))
    assert model.class_names == CLASS_NAMES
    assert not any(module.training for module in model.modules())
    assert not any(parameter.requires_grad for parameter in model.backbone.parameters())
    save_checkpoint(model, path)
    assert load_checkpoint(path).class_names == CLASS_NAMES
    assert list(path.parent.iterdir()) == [path]


def test_fine_tuned_backbone_is_stored_even_if_frozen_again(path):
    model = models.Classifier(2, image_size=64)
    model.backbone.normalize.mean = (0.5, 0.5, 0.5)
    model.backbone.requires_grad_(True)
    images = torch.rand(4, 3, 64, 64)
    model.train()(images).sum().backward()  # also updates the batch norms' statistics
    torch.optim.SGD(model.parameters(), lr=1e-4).step()
    model.backbone.requires_grad_(False)
    save_checkpoint(model, path, CLASS_NAMES)
    assert model.training
    assert torch.equal(load_checkpoint(path)(images), model.eval()(images))


def test_saving_does_not_alter_the_random_state(path):
    random_state = torch.get_rng_state()
    save_checkpoint(get_classifier(), path, CLASS_NAMES)
    assert torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.parametrize("version", range(1, checkpoint.FORMAT_VERSION + 1))
def test_checkpoint_of_each_format_version_still_loads(version):
    path = FIXTURES_DIRECTORY / f"format-{version}.safetensors"
    expected = json.loads(path.with_suffix(".json").read_text(encoding="ascii"))
    model = load_checkpoint(path)
    (logits,) = model([read_image(get_sample_image_path(expected["image_name"]))]).tolist()
    assert read_metadata(path)["format_version"] == str(version)
    assert model.class_names == expected["class_names"]
    assert logits == pytest.approx(expected["logits"], abs=1e-4)


def test_later_format_version_raises_an_upgrade_error(path):
    metadata = read_metadata(path) | {"format_version": str(checkpoint.FORMAT_VERSION + 1)}
    save_file({"renamed": torch.ones(1)}, path, metadata)
    with pytest.raises(ValueError, match=r"model\.safetensors has .*version \d+.*upgrade d2lnotes"):
        load_checkpoint(path)


def test_every_truncation_and_flipped_bit_is_detected(path):
    content = path.read_bytes()
    header_end = 8 + int.from_bytes(content[:8], "little")
    damaged_contents = [content[:length] for length in (0, 5, 9, 100, header_end, len(content) - 1)]
    generator = random.Random(0)
    for index in [*range(header_end), *generator.sample(range(header_end, len(content)), 20)]:
        flipped_content = bytearray(content)
        flipped_content[index] ^= 1 << generator.randrange(8)
        damaged_contents.append(flipped_content)
    for damaged_content in damaged_contents:
        path.write_bytes(damaged_content)
        with pytest.raises(ValueError, match=r"我的 model\.safetensors (is|has) "):
            load_checkpoint(path)


@pytest.mark.parametrize(
    ("metadata_overrides", "tensor_overrides", "message"),
    [
        ({}, {"head.weight": torch.ones(7)}, r"head\.weight has shape \(7,\)"),
        ({}, {"head.weight": None}, r"head\.weight is missing"),
        ({}, {"head.other": torch.ones(1)}, r"head\.other is unexpected"),
        ({"config": '{"num_classes": 1000000000000}'}, {}, "num_classes = 1000000000000"),
        ({"config": '{"num_classes": 2, "image_size": 1000000}'}, {}, "image_size must be in"),
        ({"config": '{"num_classes": 2, "image_size": NaN}'}, {}, "image_size must be in"),
        ({"config": '{"num_classes": 2, "depth": 1}'}, {}, "depth"),
        ({"config": "[]"}, {}, "invalid metadata"),
        ({"config": "{"}, {}, "invalid metadata"),
        ({"class_names": '"ab"'}, {}, "class_names must be a list"),
        ({"architecture": "save_checkpoint"}, {}, "architecture must be one of"),
        ({"backbone": "other"}, {}, "backbone must be one of"),
        ({"format_version": "one"}, {}, "format version is 'one'"),
    ],
)
def test_inconsistent_checkpoint_is_rejected(path, metadata_overrides, tensor_overrides, message):
    rewrite_checkpoint(path, metadata_overrides, tensor_overrides)
    with pytest.raises(ValueError, match=f"is damaged .*{message}"):
        load_checkpoint(path)


class CreatesDirectoryWhenUnpickled:
    def __init__(self, directory):
        self.directory = directory

    def __reduce__(self):
        return os.mkdir, (self.directory,)


@pytest.mark.parametrize(
    "write_fn",
    [
        torch.save,
        lambda payload, path: path.write_bytes(pickle.dumps(payload)),
        lambda _, path: save_file({"weight": torch.ones(1)}, path),
        lambda _, path: save_file({"weight": torch.ones(1)}, path, {"format": "pt"}),
    ],
)
def test_unsupported_file_is_rejected_without_unpickling(tmp_path, write_fn):
    path = tmp_path / "model.pt"
    write_fn(CreatesDirectoryWhenUnpickled(str(tmp_path / "unpickled")), path)
    with pytest.raises(ValueError, match=r"model\.pt is not a d2lnotes checkpoint"):
        load_checkpoint(path)
    assert list(tmp_path.iterdir()) == [path]


def test_bundled_names_are_the_files_that_exist(path, tmp_path, monkeypatch):
    bundled_directory = tmp_path / "bundled"
    monkeypatch.setattr(checkpoint, "BUNDLED_CHECKPOINTS_DIRECTORY", bundled_directory)
    with pytest.raises(FileNotFoundError, match=r"does not exist: .* checkpoint\.$"):
        load_checkpoint("example")
    bundled_directory.mkdir()
    path.rename(bundled_directory / "example.safetensors")
    assert load_checkpoint("example").class_names == CLASS_NAMES
    with pytest.raises(FileNotFoundError, match=r"or one of example\.$"):
        load_checkpoint("other")


@pytest.mark.parametrize("class_names", [None, "ab", ["a"], ["a", "a"], [0, 1]])
def test_invalid_class_names_are_not_saved(tmp_path, class_names):
    with pytest.raises(ValueError, match="class_names must"):
        save_checkpoint(get_classifier(), tmp_path / "model.safetensors", class_names)
    assert not list(tmp_path.iterdir())


def test_model_that_could_not_be_loaded_is_not_saved(tmp_path):
    path = tmp_path / "model.safetensors"
    with pytest.raises(TypeError, match=r"model must be one of .*got .*Linear"):
        save_checkpoint(torch.nn.Linear(1, 2), path, CLASS_NAMES)
    model = models.Classifier(2)
    model.head = torch.nn.Sequential(model.head)
    with pytest.raises(ValueError, match=r"layers that Classifier creates.*head\.0"):
        save_checkpoint(model, path, CLASS_NAMES)
    assert not path.exists()


def test_interrupted_save_keeps_the_previous_file(path, monkeypatch):
    def interrupt_write(file_descriptor):
        raise KeyboardInterrupt

    expected_content = path.read_bytes()
    monkeypatch.setattr(os, "fsync", interrupt_write)
    with pytest.raises(KeyboardInterrupt):
        save_checkpoint(get_classifier(), path, ["a", "b"])
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == expected_content
