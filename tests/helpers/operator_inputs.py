"""Random inputs and Hypothesis strategies for the tests of ops, transforms and metrics."""

import torch
from hypothesis import strategies as st

SEEDS = st.integers(0, 2**31)
BATCH_SHAPES = st.sampled_from([(), (1,), (3,)])


def make_pair_strategy(min_value, max_value):
    return st.tuples(st.integers(min_value, max_value), st.integers(min_value, max_value))


def make_int_or_pair_strategy(min_value, max_value):
    return st.integers(min_value, max_value) | make_pair_strategy(min_value, max_value)


def sample_float64_leaf(*shape):
    return torch.randn(*shape, dtype=torch.float64, requires_grad=True)


def sample_boxes(num_boxes, max_offset=100.0, max_size=40.0):
    top_left = torch.rand(num_boxes, 2) * max_offset
    sizes = 1 + torch.rand(num_boxes, 2) * max_size
    return torch.cat([top_left, top_left + sizes], dim=1)
