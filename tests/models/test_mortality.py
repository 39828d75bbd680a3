"""The networks of chapter 03."""

import torch

from d2lnotes.models.mortality import build_country_cnns


def test_country_networks_are_independent():
    model = build_country_cnns(3)
    torch.nn.init.normal_(model[-3].weight)
    inputs = torch.rand(8, 9, 10, 10, requires_grad=True)
    model(inputs)[:, 1].square().sum().backward()
    assert inputs.grad.abs().sum(dim=(0, 2, 3)).nonzero().flatten().tolist() == [3, 4, 5]
