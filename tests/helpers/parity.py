"""Comparison of an operator with its reference implementation in PyTorch."""

import pytest
import torch
from torch.testing import assert_close


def assert_matches_reference(actual_fn, reference_fn, inputs, *args):
    """Assert that both functions give equal outputs, and equal gradients for `inputs`.

    If `reference_fn` raises or returns an empty tensor, `actual_fn` must raise ValueError.
    """
    try:
        expected = reference_fn(*inputs, *args)
    except RuntimeError:
        expected = None
    if expected is None or expected.numel() == 0:
        with pytest.raises(ValueError):
            actual_fn(*inputs, *args)
        return
    actual = actual_fn(*inputs, *args)
    assert_close(actual, expected)
    leaf_tensors = [tensor for tensor in inputs if tensor is not None]
    output_gradient = torch.randn_like(expected)
    actual_gradients = torch.autograd.grad(actual, leaf_tensors, output_gradient)
    expected_gradients = torch.autograd.grad(expected, leaf_tensors, output_gradient)
    assert_close(actual_gradients, expected_gradients)
