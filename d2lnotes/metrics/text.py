"""Language model metrics."""

from torch import Tensor


def perplexity(token_losses: Tensor) -> float:
    """Return exp of the mean of `token_losses`, the negative log-likelihood of each token."""
    return token_losses.double().mean().exp().item()
