"""Adam in the eigenbasis of each matrix's gradient covariances (Vyas et al., arXiv:2409.11321).

Descriptors are strongly correlated, and plain Adam crawls along the valleys that this makes.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM, _MEMORY = 0.95, 0.99
_REFRESH = 10  # steps between updates of the eigenbases


class Soap:
    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.states = [_State(parameter) for parameter in parameters]
        self.steps = 0

    def tensors(self) -> list[Tensor]:
        """With `steps`, all its state and the parameters."""
        return [t for s in self.states for t in (s.parameter, s.mean, s.square, *s.bases, *s.covariances)]

    @torch.no_grad()
    def step(self, gradients: Iterable[Tensor], rate: float) -> None:
        self.steps += 1
        rate *= (1 - _MEMORY**self.steps) ** 0.5 / (1 - _MOMENTUM**self.steps)
        for state, gradient in zip(self.states, gradients, strict=True):
            state.covariances[0].lerp_(gradient @ gradient.mT, 1 - _MEMORY)
            state.covariances[1].lerp_(gradient.mT @ gradient, 1 - _MEMORY)
            if self.steps % _REFRESH == 1:
                state.refresh()
            left, right = state.bases
            state.mean.lerp_(gradient, 1 - _MOMENTUM)
            state.square.lerp_((left.mT @ gradient @ right).square(), 1 - _MEMORY)
            turned = left.mT @ state.mean @ right / (state.square.sqrt() + 1e-8)
            state.parameter.sub_(left @ turned.clamp(-3, 3) @ right.mT, alpha=rate)


class _State:
    def __init__(self, parameter: Tensor) -> None:
        self.parameter = parameter
        self.mean, self.square = torch.zeros_like(parameter), torch.zeros_like(parameter)
        self.bases = [
            torch.eye(side).to(parameter).repeat(len(parameter), 1, 1) for side in parameter.shape[1:]
        ]
        self.covariances = [1e-12 * basis for basis in self.bases]

    def refresh(self) -> None:
        """Take new eigenbases, and carry the second moments over to them."""
        old = self.bases
        self.bases = [
            torch.linalg.eigh(matrix.double())[1].float().contiguous() for matrix in self.covariances
        ]
        left, right = ((new.mT @ before).square() for new, before in zip(self.bases, old, strict=True))
        self.square = left @ self.square @ right.mT
