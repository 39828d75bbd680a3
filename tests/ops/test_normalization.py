import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from d2lnotes import ops
from tests.helpers.operator_inputs import SEEDS, sample_float64_leaf
from tests.helpers.parity import assert_matches_reference


@given(
    seed=SEEDS,
    batch_size=st.integers(2, 5),
    num_channels=st.integers(1, 4),
    spatial_shape=st.lists(st.integers(1, 4), max_size=3),
    training=st.booleans(),
    momentum=st.floats(0, 1),
)
def test_batch_norm_matches_torch(
    seed, batch_size, num_channels, spatial_shape, training, momentum
):
    torch.manual_seed(seed)
    features = sample_float64_leaf(batch_size, num_channels, *spatial_shape)
    weight, bias = sample_float64_leaf(num_channels), sample_float64_leaf(num_channels)
    actual_statistics = torch.rand(2, num_channels, dtype=torch.float64) + 0.5  # mean, variance
    expected_statistics = actual_statistics.clone()
    assert_matches_reference(
        lambda features, *args: ops.batch_norm(features, *actual_statistics, *args),
        lambda features, *args: F.batch_norm(features, *expected_statistics, *args),
        [features, weight, bias],
        training,
        momentum,
    )
    assert_close(actual_statistics, expected_statistics)


@pytest.mark.parametrize(
    ("batch_size", "statistic", "training", "message"),
    [
        (1, None, True, r"2 or more values.*\(1, 3\)"),
        (2, None, False, "running_mean and running_var are required"),
        (2, torch.ones(1), False, r"running_mean.*\(2, 3\).*\(1,\)"),
    ],
)
def test_batch_norm_rejects_invalid_arguments(batch_size, statistic, training, message):
    with pytest.raises(ValueError, match=message):
        ops.batch_norm(torch.ones(batch_size, 3), statistic, statistic, training=training)
