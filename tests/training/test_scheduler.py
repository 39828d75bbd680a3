import pytest
from torch import nn
from torch.optim import SGD

from d2lnotes.training import create_linear_warmup_scheduler


@pytest.mark.parametrize("num_steps", [1, 2, 10])
def test_schedule_peaks_at_each_group_lr_and_ends_at_zero(num_steps):
    model, learning_rates = nn.Linear(1, 1), []
    optimizer = SGD([{"params": model.weight, "lr": 1.0}, {"params": model.bias}], lr=0.1)
    scheduler = create_linear_warmup_scheduler(optimizer, num_steps)
    for _ in range(num_steps):
        learning_rates.append(scheduler.get_last_lr())
        optimizer.step()
        scheduler.step()
    assert max(learning_rates) == [1.0, 0.1] and min(learning_rates) > [0, 0]
    assert scheduler.get_last_lr() == [0, 0]
