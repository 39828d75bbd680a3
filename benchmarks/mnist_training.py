"""Time from MNIST's files to 99.0% test accuracy, for our recipe and for PyTorch's example."""

import gzip
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

from benchmarks.results import SEEDS, ResultRow, make_speedup_row
from d2lnotes.datasets import LabeledImages, read_idx_directory
from d2lnotes.metrics import accuracy_score
from d2lnotes.models.mnist import build_compact_cnn
from d2lnotes.runtime.paths import DATA_DIRECTORY
from d2lnotes.training import TensorLoader, create_linear_warmup_scheduler, fit, predict
from d2lnotes.training.recipes.mnist import MnistConfig
from d2lnotes.transforms import random_affine

# Every departure from chapter 02's final model, which aims for a higher accuracy.
CONFIG = replace(
    MnistConfig(),
    width=24,
    padding=0,
    num_steps=469,  # one epoch of all 60,000 images
    lr=0.01,
    betas=(0.9, 0.95),
    label_smoothing=0.3,
    augmentation=None,
)
TARGET_ACCURACY = 0.99
PEER_MEAN, PEER_STD = 0.1307, 0.3081
PEER_EVALUATIONS_PER_EPOCH = 4
PEER_MAX_EPOCHS = 14  # the default of PyTorch's example


def compute_accuracy(model: nn.Module, images: Tensor, labels: Tensor) -> float:
    """Return the accuracy of `model` on (N, 1, 28, 28) `images` with (N,) `labels`."""
    return accuracy_score(labels, predict(model, images).argmax(dim=1))


def train_compact_cnn(
    train_set: LabeledImages, config: MnistConfig, num_steps: int, seed: int
) -> nn.Module:
    """Train and return a new compact CNN on `train_set` for `num_steps` steps, on the CPU."""
    torch.manual_seed(seed)
    model = build_compact_cnn(width=config.width, padding=config.padding)
    model.to(memory_format=torch.channels_last)
    transform = None
    if config.augmentation is not None:
        transform = partial(random_affine, **asdict(config.augmentation))
    data_loader = TensorLoader(*train_set, batch_size=config.batch_size, transform=transform)
    loss_fn = nn.CrossEntropyLoss(label_smoothing=config.label_smoothing)
    optimizer = torch.optim.AdamW(
        model.parameters(), config.lr, config.betas, weight_decay=config.weight_decay, fused=True
    )
    scheduler = create_linear_warmup_scheduler(optimizer, num_steps)
    fit(
        model,
        data_loader,
        loss_fn,
        optimizer,
        num_steps,
        scheduler=scheduler,
        seed=seed,
        device="cpu",
    )
    return model


def measure_d2lnotes_seconds(idx_directory: Path, seed: int) -> float:
    """Return the seconds to `TARGET_ACCURACY` for `seed`, including restarts with doubled steps."""
    elapsed_seconds = 0.0
    start_time = perf_counter()
    train_set, test_set = read_idx_directory(idx_directory)
    for step_multiplier in (1, 2, 4):
        model = train_compact_cnn(train_set, CONFIG, step_multiplier * CONFIG.num_steps, seed)
        elapsed_seconds += perf_counter() - start_time
        accuracy = compute_accuracy(model, *test_set)
        if accuracy >= TARGET_ACCURACY:
            return elapsed_seconds
        start_time = perf_counter()
    raise RuntimeError(f"Our accuracy must reach {TARGET_ACCURACY}, got {accuracy} (seed {seed}).")


def build_peer_model() -> nn.Module:
    """Build the network of PyTorch's MNIST example."""
    feature_layers = [
        nn.Conv2d(1, 32, 3),
        nn.ReLU(),
        nn.Conv2d(32, 64, 3),
        nn.ReLU(),
        nn.MaxPool2d(2),
    ]
    head_layers = [nn.Linear(64 * 12 * 12, 128), nn.ReLU(), nn.Dropout(0.5), nn.Linear(128, 10)]
    return nn.Sequential(*feature_layers, nn.Dropout(0.25), nn.Flatten(), *head_layers)


def measure_peer_seconds(root: Path, seed: int, test_set: LabeledImages) -> float:
    """Return the time until PyTorch's example recipe reaches `TARGET_ACCURACY` on `test_set`."""
    normalize = transforms.Normalize(PEER_MEAN, PEER_STD)
    test_images = normalize(test_set.images)
    elapsed_seconds = 0.0
    start_time = perf_counter()
    torch.manual_seed(seed)
    dataset = datasets.MNIST(root, transform=transforms.Compose([transforms.ToTensor(), normalize]))
    data_loader = DataLoader(dataset, batch_size=64, shuffle=True)
    evaluation_steps = {
        len(data_loader) * (index + 1) // PEER_EVALUATIONS_PER_EPOCH
        for index in range(PEER_EVALUATIONS_PER_EPOCH)
    }
    model = build_peer_model()
    optimizer = torch.optim.Adadelta(model.parameters(), lr=1.0)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=1, gamma=0.7)
    for _ in range(PEER_MAX_EPOCHS):
        for step, (images, labels) in enumerate(data_loader, start=1):
            optimizer.zero_grad()
            F.cross_entropy(model(images), labels).backward()
            optimizer.step()
            if step in evaluation_steps:
                elapsed_seconds += perf_counter() - start_time
                if compute_accuracy(model, test_images, test_set.labels) >= TARGET_ACCURACY:
                    return elapsed_seconds
                model.train()
                start_time = perf_counter()
        scheduler.step()
    raise RuntimeError(f"The peer did not reach {TARGET_ACCURACY} in {PEER_MAX_EPOCHS} epochs.")


def format_duration_range(durations: list[float]) -> str:
    """Format the minimum and maximum of `durations`, in seconds."""
    return f"{min(durations):.3g} to {max(durations):.3g} s"


def run_benchmark() -> Iterator[ResultRow]:
    """Yield the median time of each recipe over `SEEDS`, from the same uncompressed IDX files."""
    torch.optim.SGD([torch.zeros(1)])  # the first optimizer triggers slow imports: exclude them
    with TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        idx_directory = root / "MNIST/raw"  # the layout that torchvision expects
        idx_directory.mkdir(parents=True)
        for path in (DATA_DIRECTORY / "mnist").glob("*.gz"):
            (idx_directory / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
        _, test_set = read_idx_directory(idx_directory)
        d2lnotes_seconds = [measure_d2lnotes_seconds(idx_directory, seed) for seed in SEEDS]
        peer_seconds = [measure_peer_seconds(root, seed, test_set) for seed in SEEDS]
    workload = "Training to 99.0% on MNIST, against PyTorch's example"
    row = make_speedup_row(
        workload, median(d2lnotes_seconds), median(peer_seconds), target_speedup=50
    )
    yield row._replace(
        result=f"{row.result} ({format_duration_range(d2lnotes_seconds)})",
        peer_result=f"{row.peer_result} ({format_duration_range(peer_seconds)})",
    )
