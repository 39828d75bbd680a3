"""The training loop, and the data loader, scheduler and inference helpers around it."""

__lazy_modules__ = ["d2lnotes.training.evaluation"]  # it imports every dataset reader

from d2lnotes.training.data_loader import TensorLoader
from d2lnotes.training.device import get_device, move_to_device, select_device
from d2lnotes.training.evaluation import evaluate_model
from d2lnotes.training.feature_cache import cache_features
from d2lnotes.training.history import History, mark_if_stopped, mark_stopped_runs
from d2lnotes.training.inference import predict, predict_detections
from d2lnotes.training.loop import fit, train_step
from d2lnotes.training.scheduler import create_linear_warmup_scheduler

__all__ = [
    "History",
    "TensorLoader",
    "cache_features",
    "create_linear_warmup_scheduler",
    "evaluate_model",
    "fit",
    "get_device",
    "mark_if_stopped",
    "mark_stopped_runs",
    "move_to_device",
    "predict",
    "predict_detections",
    "select_device",
    "train_step",
]
