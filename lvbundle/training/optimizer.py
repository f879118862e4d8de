"""Muon for convolutions. torch's own takes only 2D parameters, and needs bfloat16 to be quick."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
MOMENTUM = 0.95
LEAST_RANK = 8
ADAM_UPDATE_RMS = 0.2


class Muon(torch.optim.AdamW):
    """Steps weight matrices along their orthogonalised momentum, and all other parameters by AdamW."""

    def __init__(self, params: Iterable[Tensor], lr: float, weight_decay: float = 0.0) -> None:
        matrices: list[Tensor] = []
        others: list[Tensor] = []
        for parameter in params:
            is_matrix = parameter.ndim > 1 and parameter.shape[1] > 1 and len(parameter) >= LEAST_RANK
            (matrices if is_matrix else others).append(parameter)
        groups: list[dict[str, Any]] = [{"params": matrices}, {"params": others, "weight_decay": 0}]
        super().__init__(groups, lr, weight_decay=weight_decay)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        by_shape = defaultdict(list)
        for weight in group["params"]:
            state = self.state[weight]
            if not state:
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
            state["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
            by_shape[weight.shape].append((weight, weight.grad.lerp(state["momentum"], MOMENTUM)))
            weight.grad = None  # AdamW passes over parameters without a gradient.
        for alike in by_shape.values():
            directions = _orthogonalise(torch.stack([gradient for _, gradient in alike]).flatten(2))
            rate = group["lr"] * ADAM_UPDATE_RMS * max(directions.shape[1:]) ** 0.5
            for (weight, _), direction in zip(alike, directions, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(direction.reshape(weight.shape), alpha=rate)
        super().step()


def _orthogonalise(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalise(matrices.mT).mT
    linear, cubic, quintic = NEWTON_SCHULZ
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear)
    return matrices
