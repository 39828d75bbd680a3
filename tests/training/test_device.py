from collections import namedtuple

import pytest
import torch

from d2lnotes.training import move_to_device, select_device
from d2lnotes.training.device import _select_default_device

CUDA_ERROR_MESSAGE = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def unsupported_gpu(monkeypatch):
    """Mock a GPU that CUDA lists, but for which the installed torch has no kernels."""

    def raise_cuda_error(*args, **kwargs):
        raise torch.AcceleratorError(
            f"{CUDA_ERROR_MESSAGE}\nFor debugging consider passing a flag."
        )

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch, "ones", raise_cuda_error)
    _select_default_device.cache_clear()
    yield
    _select_default_device.cache_clear()


def test_auto_falls_back_to_cpu_and_prints_cause_once(unsupported_gpu, capsys):
    assert select_device("auto") == select_device() == torch.device("cpu")
    (message,) = capsys.readouterr().err.splitlines()
    assert "Using the CPU" in message and CUDA_ERROR_MESSAGE in message


def test_explicit_unsupported_gpu_raises(unsupported_gpu):
    with pytest.raises(ValueError, match="no kernel image"):
        select_device("cuda")


def test_unknown_device_raises():
    with pytest.raises(ValueError, match="'tpu'"):
        select_device("tpu")


def test_move_to_device_keeps_nested_structure():
    Batch = namedtuple("Batch", ["images", "targets"])
    batch = move_to_device(Batch((torch.ones(1),), [{"boxes": torch.ones(1), "id": 7}]), "meta")
    assert batch.images[0].is_meta and batch.targets[0]["boxes"].is_meta
    assert batch.targets[0]["id"] == 7
