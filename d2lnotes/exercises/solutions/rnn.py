"""Solutions for chapter 13."""

import torch
from torch import Tensor


def pad_left(indices: list[int], length: int, padding_index: int) -> list[int]:
    """Pad or truncate `indices` at the start, to exactly `length` items."""
    truncated = indices[max(0, len(indices) - length) :]
    return [padding_index] * (length - len(truncated)) + truncated


def last_states(hidden_states: Tensor, lengths: Tensor) -> Tensor:
    """Select from (N, T, H) `hidden_states` the last state within each of (N,) `lengths`."""
    batch_indices = torch.arange(len(hidden_states))
    return hidden_states[batch_indices, lengths - 1]


def clip_together(gradients: list[Tensor], max_norm: float) -> list[Tensor]:
    """Scale `gradients` so that their total norm is at most `max_norm`."""
    total_norm = torch.cat([gradient.flatten() for gradient in gradients]).norm()
    scale = max_norm / total_norm.clamp(min=max_norm)
    return [gradient * scale for gradient in gradients]


def gated_step(state: Tensor, inputs: Tensor, weight: Tensor, gate_weight: Tensor) -> Tensor:
    """Update the (H,) `state` from (D,) `inputs`. Both weights are (H, H + D)."""
    concatenated = torch.cat([state, inputs])
    update_gate = torch.sigmoid(gate_weight @ concatenated)
    candidate_state = torch.tanh(weight @ concatenated)
    return update_gate * state + (1 - update_gate) * candidate_state


def top_k_chances(logits: Tensor, k: int) -> Tensor:
    """Compute (v,) probabilities: a softmax over the `k` highest `logits`, and 0 elsewhere."""
    top_logits, top_indices = logits.topk(k)
    probs = torch.zeros_like(logits)
    probs[top_indices] = top_logits.softmax(dim=0)
    return probs
