"""Saving a model as one safetensors file, and loading it. docs/checkpoints.md has the format."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from d2lnotes import models
from d2lnotes.models.backbones import BACKBONES, create_backbone
from d2lnotes.ops.structures import IGNORE_INDEX
from d2lnotes.runtime.downloads import HEADER_SIZE_BYTES
from d2lnotes.runtime.paths import DATA_DIRECTORY
from d2lnotes.runtime.staging import create_staging_directory

FORMAT_NAME = "d2lnotes"
FORMAT_VERSION = 1  # increment when the metadata, or the tensors of an architecture, change
ARCHITECTURES = ("Classifier", "SSD", "YOLOv1", "FasterRCNN", "MaskRCNN", "FCN")
BUNDLED_CHECKPOINTS_DIRECTORY = DATA_DIRECTORY / "checkpoints"
MAX_CONFIG_VALUE = 4096  # of an image size, a channel count and so on, but not of num_classes

type Metadata = dict[str, str]
type StateDict = dict[str, Tensor]


def save_checkpoint(
    model: nn.Module, path: str | Path, class_names: Sequence[str] | None = None
) -> None:
    """Write `model` to the safetensors file `path`, atomically replacing any file there.

    A backbone tensor is stored only if it differs from the pretrained one.

    Args:
        model: a `Classifier`, `SSD`, `YOLOv1`, `FasterRCNN`, `MaskRCNN` or `FCN`, on any device.
        path: the file to write. Missing directories are created.
        class_names: the name of each label. The default is `model.class_names`.
    """
    metadata = _describe_model(model, class_names)
    rebuilt_state = _build_model(metadata).state_dict()
    state = {key: tensor.cpu() for key, tensor in model.state_dict().items()}
    mismatch = _describe_shape_mismatch(state, rebuilt_state)
    if mismatch:
        raise ValueError(
            f"model must have the layers that {metadata['architecture']} creates, but {mismatch}. "
            "Save a modified architecture with safetensors.torch.save_model."
        )
    tensors = {
        key: tensor.clone(memory_format=torch.contiguous_format)
        for key, tensor in state.items()
        if not (key.startswith("backbone.") and torch.equal(tensor, rebuilt_state[key]))
    }
    metadata["checksum"] = compute_checksum(metadata, tensors)
    _write_atomically(Path(path).expanduser(), safetensors.torch.save(tensors, metadata))


def load_checkpoint(path_or_name: str | Path) -> nn.Module:
    """Load a model on the CPU, in evaluation mode, with `class_names` and a frozen backbone.

    Args:
        path_or_name: a file that `save_checkpoint` wrote, or the name of a bundled checkpoint.

    Raises:
        ValueError: if the file is damaged, is not a checkpoint, or has a later format version.
    """
    path = _resolve_checkpoint_path(path_or_name)
    metadata, tensors = _read_checkpoint(path)
    try:
        model = _build_model(metadata)
    except (ValueError, TypeError, LookupError, ArithmeticError, RuntimeError) as error:
        cause = str(error).removesuffix(".")
        raise ValueError(_describe_corruption(path, f"invalid metadata: {cause}")) from error
    pretrained_state = model.get_submodule("backbone").state_dict(prefix="backbone.")
    state = pretrained_state | tensors
    mismatch = _describe_shape_mismatch(state, model.state_dict())
    if mismatch:
        raise ValueError(_describe_corruption(path, mismatch))
    model.load_state_dict(state)
    return model.eval()


def list_bundled_checkpoints() -> list[str]:
    """List the names that `load_checkpoint` accepts in place of a path."""
    return sorted(path.stem for path in BUNDLED_CHECKPOINTS_DIRECTORY.glob("*.safetensors"))


def compute_checksum(metadata: Metadata, tensors: StateDict) -> str:
    """Hash `metadata`, without its "checksum" entry, and `tensors` with their types and shapes."""
    hashed_metadata = {key: value for key, value in metadata.items() if key != "checksum"}
    digest = hashlib.sha256(json.dumps(hashed_metadata, sort_keys=True).encode())
    for key, tensor in sorted(tensors.items()):
        digest.update(f"{key} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.flatten().view(torch.uint8).numpy())
    return f"sha256:{digest.hexdigest()}"


def _describe_model(model: Any, class_names: Sequence[str] | None) -> Metadata:
    """Return the metadata from which `_build_model` rebuilds `model` and its `class_names`."""
    architecture = type(model).__name__
    if architecture not in ARCHITECTURES or type(model) is not getattr(models, architecture):
        raise TypeError(
            f"model must be one of d2lnotes.models' {', '.join(ARCHITECTURES)}, got "
            f"{type(model).__module__}.{architecture}. Save other models with "
            "safetensors.torch.save_model."
        )
    if type(model.backbone) not in BACKBONES.values():
        raise TypeError(
            f"model.backbone must come from create_backbone, got {type(model.backbone).__name__}."
        )
    if class_names is None:
        class_names = getattr(model, "class_names", None)
    if class_names is None or isinstance(class_names, str):
        raise ValueError(
            f"class_names must be a list, such as dataset.class_names, got {class_names!r}."
        )
    normalize = model.backbone.normalize
    return {
        "format": FORMAT_NAME,
        "format_version": str(FORMAT_VERSION),
        "architecture": architecture,
        "config": json.dumps(model.get_config()),
        "backbone": model.backbone.name,
        "normalization": json.dumps({"mean": normalize.mean, "std": normalize.std}),
        "class_names": json.dumps(list(class_names)),
    }


def _build_model(metadata: Metadata) -> nn.Module:
    """Validate `metadata`, and create its model with a pretrained backbone and a new head."""
    architecture = metadata["architecture"]
    config = json.loads(metadata["config"])
    class_names = json.loads(metadata["class_names"])
    normalization = json.loads(metadata["normalization"])
    if architecture not in ARCHITECTURES:
        raise ValueError(f"architecture must be one of {ARCHITECTURES}, got {architecture!r}.")
    _validate_class_names(class_names, config["num_classes"])
    if architecture == "FCN" and len(class_names) > IGNORE_INDEX:
        raise ValueError(f"num_classes must be at most {IGNORE_INDEX}, got {len(class_names)}.")
    for name in config.keys() - {"num_classes"}:
        _validate_config_value(name, config[name])

    with torch.random.fork_rng(devices=[]):  # saving during training must not alter the run
        backbone: Any = create_backbone(metadata["backbone"])
        model = getattr(models, architecture)(**config, backbone=backbone)
    backbone.normalize.mean = tuple(normalization["mean"])
    backbone.normalize.std = tuple(normalization["std"])
    model.class_names = class_names
    return model


def _validate_class_names(class_names: Any, num_classes: int) -> None:
    """Raise ValueError unless `class_names` is a list of `num_classes` distinct strings."""
    if not isinstance(class_names, list) or not all(isinstance(name, str) for name in class_names):
        raise ValueError(f"class_names must be a list of strings, got {class_names!r:.80}.")
    if not num_classes == len(class_names) == len(set(class_names)):
        raise ValueError(
            f"class_names must contain num_classes = {num_classes} distinct names, got "
            f"{len(class_names)}, of which {len(set(class_names))} are distinct."
        )


def _validate_config_value(name: str, value: Any) -> None:
    """Bound each number in `value`, the argument `name`, before memory is allocated for it."""
    if isinstance(value, list):
        for item in value:
            _validate_config_value(name, item)
    elif isinstance(value, int | float) and not 0 <= value <= MAX_CONFIG_VALUE:
        raise ValueError(f"{name} must be in [0, {MAX_CONFIG_VALUE}], got {value}.")


def _describe_shape_mismatch(state: StateDict, expected_state: StateDict) -> str:
    """Describe the first tensor whose name or shape differs between the two, or return ""."""
    for key in sorted(state.keys() | expected_state.keys()):
        if key not in expected_state:
            return f"the tensor {key} is unexpected"
        if key not in state:
            return f"the tensor {key} is missing"
        shape, expected_shape = tuple(state[key].shape), tuple(expected_state[key].shape)
        if shape != expected_shape:
            return f"the tensor {key} has shape {shape} instead of {expected_shape}"
    return ""


def _write_atomically(path: Path, content: bytes) -> None:
    """Write `content` to `path`, which never contains only a part of it."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a directory: pass a file such as model.safetensors.")
    with create_staging_directory(path.parent, f"{path} cannot be written") as staging_directory:
        staged_path = staging_directory / path.name
        with staged_path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        staged_path.replace(path)


def _resolve_checkpoint_path(path_or_name: str | Path) -> Path:
    """Return the file `path_or_name`, or else the bundled checkpoint of that name."""
    path = Path(path_or_name).expanduser()
    if path.is_file():
        return path
    bundled_names = list_bundled_checkpoints()
    if str(path_or_name) in bundled_names:
        return BUNDLED_CHECKPOINTS_DIRECTORY / f"{path_or_name}.safetensors"
    cause = "is not a file" if path.exists() else "does not exist"
    alternatives = f", or one of {', '.join(bundled_names)}" if bundled_names else ""
    raise FileNotFoundError(f"{path} {cause}: pass the path of a checkpoint{alternatives}.")


def _read_checkpoint(path: Path) -> tuple[Metadata, StateDict]:
    """Read the metadata and the tensors of `path`, and verify its format and checksum."""
    with path.open("rb") as stream:
        has_json_header = stream.read(HEADER_SIZE_BYTES + 1).endswith(b"{")
    if not has_json_header:
        raise ValueError(
            _describe_unsupported_file(path, "it is damaged, or not a safetensors file")
        )
    try:
        with safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
            _validate_format(metadata, path)
            tensors = {key: file.get_tensor(key) for key in file.offset_keys()}
    except SafetensorError as error:
        raise ValueError(_describe_corruption(path, str(error))) from error
    if metadata.get("checksum") != compute_checksum(metadata, tensors):
        raise ValueError(_describe_corruption(path, "its contents do not match its checksum"))
    return metadata, tensors


def _validate_format(metadata: Metadata, path: Path) -> None:
    """Raise ValueError unless the `metadata` of `path` names a format that can be read."""
    if metadata.get("format") != FORMAT_NAME:
        raise ValueError(_describe_unsupported_file(path, f"its format is not {FORMAT_NAME!r}"))
    version = metadata.get("format_version", "")
    if not version.isdecimal():
        raise ValueError(_describe_corruption(path, f"its format version is {version!r}"))
    if int(version) > FORMAT_VERSION:
        raise ValueError(
            f"{path} has checkpoint format version {version}, but this d2lnotes reads versions up "
            f"to {FORMAT_VERSION}: upgrade d2lnotes."
        )


def _describe_unsupported_file(path: Path, cause: str) -> str:
    return (
        f"{path} is not a d2lnotes checkpoint ({cause}): pass a file from `d2lnotes train` or "
        "save_checkpoint."
    )


def _describe_corruption(path: Path, cause: str) -> str:
    return f"{path} is damaged ({cause}): copy it again, or save the model again."
