import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from d2lnotes.lessons import cnn_layers as lesson
from d2lnotes.lessons.cnn_layers.convolution import format_weighted_sum
from d2lnotes.lessons.cnn_layers.receptive_field import (
    INVALID_SHAPE,
    LAYER_FACTORIES,
    summarize_layers,
)
from d2lnotes.models.layers import count_parameters


def test_weighted_sum_parenthesizes_negative_weights():
    patch = torch.tensor([[1.0, 2], [3, 4]])
    kernel = torch.tensor([[1.0, 0], [-2, 1]])
    assert format_weighted_sum(patch, kernel) == "1×1 + 2×0 + 3×(−2) + 4×1 = −1"


@settings(max_examples=60)
@given(st.lists(st.sampled_from(list(LAYER_FACTORIES)), max_size=5))
def test_layer_summaries_match_torch_layers(layer_names):
    features = torch.rand(2, 3, 32, 32)
    summaries = summarize_layers(layer_names, num_filters=4)
    for name, summary in zip(layer_names, summaries[1:], strict=False):
        layer = LAYER_FACTORIES[name](features.shape[1], 4)
        if summary.output_shape == INVALID_SHAPE:
            with pytest.raises(RuntimeError):
                layer(features)
            return
        features = layer(features)
        assert summary.output_shape == "×".join(map(str, features.shape[1:]))
        assert summary.num_parameters == count_parameters(layer)
    assert summaries[-1].num_parameters == count_parameters(nn.Linear(features[0].numel(), 10))


def test_blank_output_of_a_zero_kernel_is_explained():
    explorer = lesson.explore_kernel(torch.rand(1, 20, 20))
    for slider in explorer.controls.values():
        slider.value = 0
    assert explorer.axes[2].get_title() == "output: 0 everywhere"


def test_outline_of_a_full_receptive_field_differs_from_the_page_color():
    explorer = lesson.explore_layer_stack(torch.rand(3, 32, 32))
    for layer_number in range(1, 6):
        explorer.controls[f"layer_{layer_number}"].value = "max pool 2×2"
    (outline,) = explorer.axes[1].patches
    assert outline.get_width() == 32
    assert outline.get_edgecolor() != explorer.figure.get_facecolor()


def test_batch_norm_sliders_are_in_the_order_of_the_computation():
    assert list(lesson.explore_batch_norm().controls) == ["mean", "scale", "gamma", "beta"]
