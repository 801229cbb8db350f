"""Muon for a network's inner matrices, and Adam for its other weights.

PyTorch's own Muon always multiplies in bfloat16, which most processors only emulate.
"""

import torch
from torch import Tensor, nn

_MOMENTUM, _DECAY = 0.9, 0.02
_NARROWEST = 16


def orthogonalized(matrix: Tensor) -> Tensor:
    """About U V' for a matrix U S V', by Newton-Schulz steps that push each singular value towards 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalized(matrix.T).T
    matrix = matrix / (matrix.square().sum().sqrt() + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
    return matrix


class Optimizer:
    def __init__(self, network: nn.Module, precision: torch.dtype) -> None:
        self.weights, self.precision = list(network.parameters()), precision
        self.velocities, others = {}, []
        for name, weight in network.named_parameters():
            if weight.ndim > 1 and min(weight.flatten(1).shape) >= _NARROWEST and "token" not in name:
                self.velocities[weight] = torch.zeros_like(weight)
            else:
                others.append(weight)
        self.adam = torch.optim.Adam(others, betas=(0.9, 0.98), fused=True)

    @torch.no_grad()
    def step(self, rate: float) -> float:
        """Move along the clipped gradients, and clear them. Returns their norm before clipping."""
        size = nn.utils.clip_grad_norm_(self.weights, 1.0)
        self.adam.param_groups[0]["lr"] = rate
        self.adam.step()
        self.adam.zero_grad()
        for weight, velocity in self.velocities.items():
            if weight.grad is None:
                continue
            velocity.lerp_(weight.grad, 1 - _MOMENTUM)
            ahead = weight.grad.lerp_(velocity, _MOMENTUM).flatten(1).to(self.precision)
            # This scale gives steps of about the size of Adam's, so that one learning rate serves both.
            scale = 0.2 * max(ahead.shape) ** 0.5
            weight.mul_(1 - rate * _DECAY).sub_(
                orthogonalized(ahead).reshape(weight.shape), alpha=rate * scale
            )
            weight.grad = None
        return float(size)
