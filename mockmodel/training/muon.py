"""The Muon optimizer: momentum, made orthogonal so that a matrix moves as far in its weak directions as in its strong.

torch has one, but it always computes in bfloat16, which doubles the time of a step on a CPU that lacks that type.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
# Five rounds of this odd polynomial take every singular value near 1. The coefficients are Keller Jordan's.
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.775, 2.0315
_ROUNDS = 5


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], rate: float, decay: float, precision: torch.dtype) -> None:
        super().__init__(matrices, {"lr": rate})
        self._decay = decay
        self._precision = precision

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        [group] = self.param_groups
        for matrix in group["params"]:
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            direction = _orthogonal(matrix.grad.lerp(momentum, _MOMENTUM).to(self._precision))
            rows, columns = matrix.shape
            matrix.mul_(1 - group["lr"] * self._decay)
            matrix.add_(direction, alpha=-group["lr"] * max(1, rows / columns) ** 0.5)


def _orthogonal(matrix: Tensor) -> Tensor:
    if len(matrix) > len(matrix.T):
        return _orthogonal(matrix.T).T
    matrix = matrix / torch.linalg.norm(matrix).clamp(min=1e-7)
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=_CUBIC, alpha=_QUINTIC), matrix, beta=_LINEAR)
    return matrix
