"""The learning-rate schedule."""

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR


def create_linear_warmup_scheduler(
    optimizer: Optimizer, num_steps: int, warmup_fraction: float = 0.2
) -> LambdaLR:
    """Create a schedule of linear warm-up to each group's `lr`, and then linear decay to 0.

    Args:
        num_steps: the total number of optimizer steps.
        warmup_fraction: the fraction of those steps, in [0, 1], that the warm-up takes.
    """
    num_warmup_steps = max(1, round(warmup_fraction * num_steps))
    num_decay_steps = max(1, num_steps - num_warmup_steps)

    def compute_lr_factor(step: int) -> float:
        warmup_factor = (step + 1) / num_warmup_steps
        decay_factor = (num_steps - step) / num_decay_steps
        return max(0.0, min(warmup_factor, decay_factor))

    return LambdaLR(optimizer, compute_lr_factor)
