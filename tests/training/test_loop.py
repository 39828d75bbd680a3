from copy import deepcopy
from unittest.mock import Mock

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.optim import SGD, Adam
from torch.utils.data import DataLoader, TensorDataset

from d2lnotes.training import (
    History,
    TensorLoader,
    fit,
    mark_if_stopped,
    mark_stopped_runs,
    predict,
)

INPUTS = torch.randn(33, 3, generator=torch.Generator().manual_seed(0))
TARGETS = INPUTS @ torch.tensor([[1.0], [-2], [3]])


def fit_regression(model, num_steps=60, loss_fn=F.mse_loss, seed=0, **options):
    loader = TensorLoader(INPUTS, TARGETS, batch_size=8)
    optimizer = SGD(model.parameters(), lr=0.1)
    return fit(model, loader, loss_fn, optimizer, num_steps, seed=seed, device="cpu", **options)


def test_fit_converges_and_records_history():
    model, callback_calls = nn.Linear(3, 1), []
    history = fit_regression(
        model,
        validate_fn=lambda model: F.mse_loss(predict(model, INPUTS), TARGETS).item(),
        validate_every=25,
        callback=lambda history: callback_calls.append((len(history.losses), history.is_running)),
    )
    assert model.weight.round().tolist() == [[1, -2, 3]] and not model.training
    assert history.is_complete and list(history.validation_scores) == [25, 50, 60]
    assert history.validation_scores[60] < history.validation_scores[25]
    assert callback_calls == [(step, True) for step in range(1, 61)] + [(60, False)]


def test_fit_with_data_loader_equals_plain_training_loop():
    loader = DataLoader(TensorDataset(INPUTS, TARGETS), batch_size=8, shuffle=True)
    model, loss_fn = nn.Linear(3, 1), nn.MSELoss()
    expected_model = deepcopy(model)
    fit(model, loader, loss_fn, Adam(model.parameters()), 3 * len(loader), seed=5, device="cpu")

    torch.manual_seed(5)
    optimizer = Adam(expected_model.parameters())
    for _ in range(3):
        for inputs, targets in loader:
            optimizer.zero_grad()
            loss_fn(expected_model(inputs), targets).backward()
            optimizer.step()
    assert torch.equal(model.weight, expected_model.weight)


def test_seed_determines_losses():
    model = nn.Sequential(nn.Linear(3, 8), nn.Dropout(), nn.Linear(8, 1))
    losses = [fit_regression(deepcopy(model), 5, seed=seed).losses for seed in (1, 1, 2, None)]
    assert losses[0] == losses[1] != losses[2] != losses[3]


def interrupt_after_step_7(history):
    if history.is_running and len(history.losses) == 7:
        raise KeyboardInterrupt


def test_interrupt_ends_a_script_and_keeps_current_weights():
    model = nn.Linear(3, 1)
    expected_model = deepcopy(model)
    with pytest.raises(KeyboardInterrupt):
        fit_regression(model, callback=interrupt_after_step_7)
    fit_regression(expected_model, num_steps=7)
    assert torch.equal(model.weight, expected_model.weight) and not model.training


def test_interrupt_in_a_notebook_skips_only_the_later_runs_of_its_cell(monkeypatch, capsys):
    request = {"header": {"msg_id": "first cell"}}
    shell = Mock(get_parent=lambda: request)
    monkeypatch.setattr("IPython.get_ipython", lambda: shell)
    monkeypatch.setattr("d2lnotes.runtime.kernel._interrupted_request_id", None)
    options = {"name": "run", "validate_fn": lambda model: 0.5}

    stopped_history = fit_regression(nn.Linear(3, 1), callback=interrupt_after_step_7, **options)
    assert (stopped_history.label, stopped_history.validation_scores) == ("run (stopped)", {7: 0.5})
    assert "7 of 60 steps" in capsys.readouterr().err
    skipped_history = fit_regression(nn.Linear(3, 1), **options)
    assert (skipped_history.label, skipped_history.losses) == ("run (not trained)", [])

    scores = mark_stopped_runs({"baseline": 0.1, "run": 0.5}, [stopped_history])
    assert scores == {"baseline": 0.1, "run (stopped)": 0.5}
    complete_history = History("run", num_steps=1, losses=[0.3])
    assert mark_if_stopped("mean", [complete_history]) == "mean"
    assert mark_if_stopped("mean", [complete_history, stopped_history]) == "mean (stopped)"

    request["header"]["msg_id"] = "second cell"
    assert fit_regression(nn.Linear(3, 1), **options).label == "run"


def test_nan_loss_raises_before_weights_are_updated():
    model = nn.Linear(3, 1)
    with pytest.raises(FloatingPointError, match="learning rate"):
        fit_regression(model, loss_fn=lambda outputs, targets: outputs.sum() * torch.nan)
    assert model.weight.isfinite().all()


def test_last_batch_of_one_sample_does_not_break_batch_norm():
    assert len(INPUTS) % 8 == 1
    model = nn.Sequential(nn.BatchNorm1d(3), nn.Linear(3, 1))
    assert fit_regression(model, num_steps=10).is_complete


def test_model_computes_its_own_loss_terms_without_loss_fn():
    class ConstantDetector(nn.Conv2d):
        def forward(self, images, targets):
            boxes = torch.cat([target["boxes"] for target in targets])
            box_loss = (super().forward(images).mean() - boxes).square().mean()
            return {"loss_box": box_loss, "loss_decay": self.bias.square()[0]}

    model = ConstantDetector(1, 1, 1)
    batch = torch.rand(2, 1, 4, 4), [{"boxes": torch.ones(3, 4)}, {"boxes": torch.ones(0, 4)}]
    history = fit(model, [batch], None, Adam(model.parameters(), 0.1), 20)
    total_losses = [
        sum(step_loss_terms) for step_loss_terms in zip(*history.loss_terms.values(), strict=True)
    ]
    assert list(history.loss_terms) == ["loss_box", "loss_decay"]
    assert (
        history.losses == pytest.approx(total_losses, abs=1e-5)
        and total_losses[-1] < total_losses[0]
    )


def test_max_grad_norm_limits_update():
    model = nn.Linear(3, 1)
    initial_parameters = nn.utils.parameters_to_vector(model.parameters())
    batches = [(INPUTS, 1e4 * TARGETS)]
    fit(model, batches, F.mse_loss, SGD(model.parameters(), lr=1.0), 1, max_grad_norm=0.5)
    parameter_update = nn.utils.parameters_to_vector(model.parameters()) - initial_parameters
    assert parameter_update.norm().item() == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize(
    "data_loader, error_type, message",
    [(iter([(INPUTS, TARGETS)]), ValueError, "re-iterable"), ([INPUTS], TypeError, "got Tensor")],
)
def test_invalid_data_loader_raises(data_loader, error_type, message):
    model = nn.Linear(3, 1)
    with pytest.raises(error_type, match=message):
        fit(model, data_loader, F.mse_loss, SGD(model.parameters()), 2)
