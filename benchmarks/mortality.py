"""Compare with Meier and Wüthrich's published AUC, and run chapter 03, on real countries."""

import tarfile
from collections.abc import Iterator
from statistics import mean, stdev
from tempfile import TemporaryDirectory

import torch
from torch import Tensor, nn

from benchmarks.chapters import run_chapter
from benchmarks.results import SEEDS, ResultRow, get_dataset_path
from d2lnotes.datasets import read_hmd
from d2lnotes.datasets.mortality.windows import label_anomalies, make_windows, minmax_scale
from d2lnotes.metrics import roc_auc_score
from d2lnotes.models.mortality import build_study_cnn
from d2lnotes.training import TensorLoader, create_linear_warmup_scheduler, fit, predict
from d2lnotes.training.recipes.mortality import StudyConfig

STUDY_COUNTRY_CODES = (
    *("AUS", "BGR", "BLR", "CAN", "CZE", "ESP", "EST", "FIN", "GBR", "GRC", "HKG"),
    *("ISL", "ITA", "JPN", "LTU", "NZL", "POL", "PRT", "RUS", "SVK", "TWN", "UKR"),
)
SPLIT_SEEDS = range(101, 121)
PUBLISHED_AUC = 0.93
TARGET_REPLICATION_AUC = 0.90
TARGET_HELD_OUT_AUC = 0.80
TARGET_AUC_GAIN_OVER_AGE = 0.05


def evaluate_random_split(
    inputs: Tensor, labels: Tensor, ages: Tensor, seed: int
) -> tuple[float, float]:
    """Return the AUC of the study's network, and of age alone, on the random split `seed`."""
    config = StudyConfig()
    torch.manual_seed(seed)
    num_test_windows = round(config.test_fraction * len(labels))
    test_indices, train_indices = torch.randperm(len(labels)).tensor_split([num_test_windows])
    model = build_study_cnn()
    model.to(memory_format=torch.channels_last)
    loader = TensorLoader(
        inputs[train_indices], labels[train_indices, None], batch_size=config.batch_size
    )
    num_steps = config.num_epochs * len(loader)
    optimizer = torch.optim.AdamW(model.parameters(), config.lr, fused=True)
    scheduler = create_linear_warmup_scheduler(optimizer, num_steps)
    loss_fn = nn.MSELoss()
    fit(model, loader, loss_fn, optimizer, num_steps, scheduler=scheduler, seed=seed, device="cpu")
    y_true = label_anomalies(labels[test_indices])
    scores = predict(model, inputs[test_indices])[:, 0]
    return roc_auc_score(y_true, scores), roc_auc_score(y_true, ages[test_indices].float())


def replicate_study(directory: str) -> ResultRow:
    """Repeat the study's experiment on the tables in `directory`, and average over splits."""
    countries = read_hmd(directory)
    missing_codes = sorted(set(STUDY_COUNTRY_CODES) - set(countries))
    if missing_codes:
        raise SystemExit(f"The archive is missing {', '.join(missing_codes)}: download those too.")
    windows = make_windows(countries[code] for code in STUDY_COUNTRY_CODES)
    inputs = minmax_scale(windows.logits, dim=(0, 2, 3))
    labels = minmax_scale(windows.anomaly_strengths)
    auc_pairs = [evaluate_random_split(inputs, labels, windows.ages, seed) for seed in SPLIT_SEEDS]
    network_aucs, age_aucs = zip(*auc_pairs, strict=True)
    return ResultRow(
        f"AUC on a random {StudyConfig().test_fraction:.0%} of the study's cluster, "
        f"mean of {len(SPLIT_SEEDS)} splits",
        f"**{mean(network_aucs):.3f}** (standard deviation {stdev(network_aucs):.3f})",
        f"{PUBLISHED_AUC}, published for one split; {mean(age_aucs):.3f}, age alone",
        f"{TARGET_REPLICATION_AUC:.2f}",
        mean(network_aucs) >= TARGET_REPLICATION_AUC,
    )


def evaluate_held_out_countries(directory: str) -> Iterator[ResultRow]:
    """Run chapter 03 on `directory`, and yield its held-out AUC and its gain over age alone."""
    chapter_run = run_chapter("03", "--seed", str(SEEDS[0]), "--data", directory)
    metrics = chapter_run["metrics"]
    auc = metrics["auc_held_out"]
    yield ResultRow(
        f"AUC on held-out countries, {metrics['windows']:,} windows",
        f"**{auc:.3f}** ({metrics['auc_broad_part']:.3f} without its CNN branch; "
        f"{metrics['auc_random_split']:.3f} on random folds), "
        f"in a run of {chapter_run['seconds']:.0f} s",
        f"{metrics['auc_study_held_out']:.3f}, the study's network "
        f"({metrics['auc_study_random_split']:.3f} on random folds)",
        f"{TARGET_HELD_OUT_AUC:.2f}",
        auc >= TARGET_HELD_OUT_AUC,
    )
    auc_gain = auc - metrics["auc_age_baseline"]
    yield ResultRow(
        "Its gain over age alone",
        f"**{auc_gain:.3f}**",
        f"{metrics['auc_age_baseline']:.3f}, age alone; "
        f"{metrics['auc_age_profile']:.3f}, the mean at each age",
        f"{TARGET_AUC_GAIN_OVER_AGE:.2f}",
        auc_gain >= TARGET_AUC_GAIN_OVER_AGE,
    )


def run_benchmark() -> Iterator[ResultRow]:
    """Unpack hmd.tar.xz, and yield the rows of both experiments."""
    with TemporaryDirectory() as directory, tarfile.open(get_dataset_path("hmd.tar.xz")) as archive:
        archive.extractall(directory, filter="data")
        yield replicate_study(directory)
        yield from evaluate_held_out_countries(directory)
