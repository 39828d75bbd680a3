import torch
from torch.testing import assert_close

from d2lnotes import ops


def test_gram_matrix_is_normalized_inner_product_of_channels():
    features = torch.rand(2, 3, 4, 5)
    expected = torch.einsum("nihw,njhw->nij", features, features) / (3 * 4 * 5)
    assert_close(ops.gram_matrix(features), expected)


def test_total_variation_averages_both_axes():
    assert ops.total_variation(torch.tensor([[0.0, 1], [3, 4]])) == (3 + 1) / 2
