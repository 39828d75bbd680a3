"""The preprocessing of drawn digits."""

import numpy as np
import pytest
import torch
from torch import nn

from d2lnotes.datasets import read_idx_directory
from d2lnotes.lessons.mnist import preprocess_strokes, rasterize_strokes
from d2lnotes.models.mnist import build_compact_cnn
from d2lnotes.training import TensorLoader, create_linear_warmup_scheduler, fit, predict


def make_arc(center_x, center_y, radius_x, radius_y, start_degrees, end_degrees):
    angles = np.radians(np.linspace(start_degrees, end_degrees, 24))
    x = center_x + radius_x * np.cos(angles)
    y = center_y - radius_y * np.sin(angles)
    return np.stack([x, y], axis=1).tolist()


DIGIT_STROKES = [  # synthetic strokes of 0 to 9, in the unit square
    [make_arc(0.5, 0.5, 0.33, 0.5, 90, 450)],
    [[[0.55, 0], [0.45, 1]]],
    [[*make_arc(0.5, 0.27, 0.3, 0.27, 160, -40), [0.15, 1], [0.9, 1]]],
    [make_arc(0.45, 0.24, 0.3, 0.24, 150, -90) + make_arc(0.45, 0.74, 0.35, 0.26, 90, -150)],
    [[[0.25, 0], [0.15, 0.55], [0.85, 0.55]], [[0.72, 0], [0.68, 1]]],
    [[[0.85, 0], [0.3, 0], [0.25, 0.42], *make_arc(0.45, 0.7, 0.35, 0.3, 110, -150)]],
    [make_arc(0.7, 0.7, 0.5, 0.7, 90, 180) + make_arc(0.5, 0.73, 0.3, 0.27, 180, 540)],
    [[[0.1, 0], [0.85, 0], [0.4, 1]]],
    [make_arc(0.5, 0.23, 0.24, 0.23, 0, 360), make_arc(0.5, 0.73, 0.3, 0.27, 0, 360)],
    [[*make_arc(0.48, 0.26, 0.28, 0.26, 0, 360), [0.68, 1]]],
]
SCALES_AND_OFFSETS = [
    (1.0, 0, 0),
    (0.6, 0.2, 0.2),
    (0.3, 0, 0),
    (0.15, 0.8, 0.8),
]  # scale, left, top


def make_strokes(digit, scale, left, top):
    return [(np.array(stroke) * scale + [left, top]).tolist() for stroke in DIGIT_STROKES[digit]]


def count_correct_predictions(model, convert_fn):
    strokes_per_image = [
        make_strokes(digit, *scale_and_offset)
        for scale_and_offset in SCALES_AND_OFFSETS
        for digit in range(10)
    ]
    images = torch.stack([convert_fn(digit_strokes) for digit_strokes in strokes_per_image])
    labels = torch.arange(10).repeat(len(SCALES_AND_OFFSETS))
    return (predict(model, images).argmax(dim=1) == labels).sum()


@pytest.mark.parametrize("digit", range(10))
def test_preprocessed_digit_is_20_pixels_high_and_centered(digit):
    for scale_and_offset in SCALES_AND_OFFSETS:
        image = preprocess_strokes(make_strokes(digit, *scale_and_offset))[0]
        assert 20 <= (image > 0.05).any(dim=1).sum() <= 21
        for dim in (0, 1):
            center_of_mass = image.sum(dim=dim) @ torch.arange(28.0) / image.sum()
            assert abs(center_of_mass - 14) <= 0.51


@pytest.mark.slow
def test_digits_of_any_size_are_classified_only_after_preprocessing():
    torch.manual_seed(0)
    model = build_compact_cnn().to(memory_format=torch.channels_last)
    train_set, _ = read_idx_directory()
    data_loader = TensorLoader(*train_set, batch_size=128)
    loss_fn = nn.CrossEntropyLoss(label_smoothing=0.2)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.02)
    scheduler = create_linear_warmup_scheduler(optimizer, num_steps=300)
    fit(model, data_loader, loss_fn, optimizer, num_steps=300, scheduler=scheduler, seed=0)

    assert count_correct_predictions(model, preprocess_strokes) >= 38
    assert count_correct_predictions(model, rasterize_strokes) <= 25
