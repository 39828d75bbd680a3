"""Fine-tuning ResNet-18 on ants and bees, from files on disk: our recipe against d2l's."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import mean, median
from time import perf_counter
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import SGD
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.models import ResNet
from torchvision.transforms import v2

from benchmarks.results import SEEDS, ResultRow, get_dataset_path, make_speedup_row
from d2lnotes import metrics
from d2lnotes.datasets import LabeledImages
from d2lnotes.datasets.images import find_images, read_center_crops
from d2lnotes.models.backbones import load_pretrained_resnet18, split_resnet
from d2lnotes.models.layers import FrozenStatistics
from d2lnotes.training import TensorLoader, create_linear_warmup_scheduler, fit, predict
from d2lnotes.training.recipes.fine_tuning import FineTuningConfig
from d2lnotes.transforms import IMAGENET_MEAN, IMAGENET_STD, Normalize, to_float

# One epoch over one crop of each of the 245 images. That crop is the central one.
CONFIG = replace(FineTuningConfig(), num_crops=1, num_steps=16)
CLASS_NAMES = ["ants", "bees"]
TARGET_SPEEDUP = 8
TARGET_ACCURACY = 0.95


def build_classifier() -> ResNet:
    """Build a pretrained ResNet-18 with a new head for `CLASS_NAMES`."""
    model = load_pretrained_resnet18()
    model.fc = nn.Linear(model.fc.in_features, len(CLASS_NAMES))
    return model


def read_split(directory: Path) -> LabeledImages:
    """Read the class directories in `directory` as central (N, 3, 224, 224) crops in [0, 1]."""
    paths = find_images(directory)
    labels = torch.tensor([CLASS_NAMES.index(path.parent.name) for path in paths])
    crops: Tensor = v2.CenterCrop(CONFIG.image_size)(read_center_crops(paths, 256))
    return LabeledImages(to_float(crops), labels)


def train_d2lnotes_model(directory: Path, seed: int) -> nn.Module:
    """Train on `directory` with chapter 05's recipe, the overrides in `CONFIG`, and `seed`."""
    images, labels = read_split(directory)
    frozen_stages, top_model = split_resnet(build_classifier(), CONFIG.split_at)
    feature_maps = predict(frozen_stages, images, batch_size=4)
    param_groups: list[dict[str, Any]] = [
        {"params": top_model[:-1].parameters(), "lr": CONFIG.backbone_lr},
        {"params": top_model[-1].parameters(), "lr": CONFIG.head_lr},
    ]
    optimizer = SGD(
        param_groups, momentum=CONFIG.momentum, weight_decay=CONFIG.weight_decay, fused=True
    )
    fit(
        FrozenStatistics(top_model),
        TensorLoader(feature_maps, labels, batch_size=CONFIG.batch_size),
        nn.CrossEntropyLoss(),
        optimizer,
        CONFIG.num_steps,
        scheduler=create_linear_warmup_scheduler(optimizer, CONFIG.num_steps),
        seed=seed,
        device="cpu",
    )
    return nn.Sequential(frozen_stages, top_model)


def train_peer(directory: Path, seed: int) -> nn.Module:
    """Train on `directory` with d2l's recipe: every layer, five epochs, batches of 128."""
    transform = v2.Compose(
        [
            v2.RandomResizedCrop(224),
            v2.RandomHorizontalFlip(),
            v2.ToImage(),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize(IMAGENET_MEAN, IMAGENET_STD),
        ]
    )
    data_loader = DataLoader(ImageFolder(directory, transform), batch_size=128, shuffle=True)
    model = build_classifier().train()
    nn.init.xavier_uniform_(model.fc.weight)
    backbone_parameters = [
        parameter for name, parameter in model.named_parameters() if not name.startswith("fc.")
    ]
    param_groups: list[dict[str, Any]] = [
        {"params": backbone_parameters, "lr": 5e-5},
        {"params": model.fc.parameters(), "lr": 5e-4},
    ]
    optimizer = SGD(param_groups, weight_decay=0.001)
    for _ in range(5):
        for images, labels in data_loader:
            optimizer.zero_grad()
            F.cross_entropy(model(images), labels, reduction="sum").backward()
            optimizer.step()
    return nn.Sequential(Normalize(), model)


def run_trial(
    train_fn: Callable[[Path, int], nn.Module], test_set: LabeledImages, seed: int
) -> tuple[float, float]:
    """Return the seconds that `train_fn` takes, and its model's accuracy on `test_set`."""
    torch.manual_seed(seed)
    start_time = perf_counter()
    model = train_fn(get_dataset_path("ants_bees") / "train", seed)
    seconds = perf_counter() - start_time
    logits = predict(model, test_set.images, batch_size=8)
    return seconds, metrics.accuracy_score(test_set.labels, logits.argmax(dim=1))


def run_benchmark() -> Iterator[ResultRow]:
    """Yield the rows that compare training time and accuracy."""
    test_set = read_split(get_dataset_path("ants_bees") / "val")
    durations, accuracies = zip(
        *(run_trial(train_d2lnotes_model, test_set, seed) for seed in SEEDS), strict=True
    )
    peer_seconds, peer_accuracy = run_trial(train_peer, test_set, SEEDS[0])
    workload = "Fine-tuning on `ants_bees`, against d2l's recipe"
    yield make_speedup_row(workload, median(durations), peer_seconds, TARGET_SPEEDUP)
    accuracy_text = f"**{mean(accuracies):.3f}** ({min(accuracies):.3f} to {max(accuracies):.3f})"
    meets_target = mean(accuracies) >= TARGET_ACCURACY
    yield ResultRow(
        "Its accuracy", accuracy_text, f"{peer_accuracy:.3f}", str(TARGET_ACCURACY), meets_target
    )
