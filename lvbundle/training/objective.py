"""The loss and the validation metrics. Targets are [n, output] or [n, output, angle], NaN where unknown."""

from collections.abc import Mapping

import torch
from monai.utils import optional_import
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

Average, _ = optional_import("ignite.metrics", name="Average", as_type="base")


def _split(predicted: Tensor, target: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The errors of the known lengths, and the presence logits with their targets (empty for LM)."""
    if predicted.ndim == 2:
        predicted, target = predicted[..., None], target[..., None]
    target = target[..., :: target.shape[-1] // predicted.shape[-1]]
    lengths = predicted.shape[1] // 2 * 2  # Lengths come in pairs; an odd output is presence.
    known = target[:, :lengths].isfinite()
    errors = predicted[:, :lengths][known] - target[:, :lengths][known]
    return errors, predicted[:, lengths:].mean(dim=-1), target[:, lengths:, 0]


class RegressionLoss(nn.Module):
    """The mean squared error in mm², or with `linear_from_mm` one that large errors sway less; plus presence."""

    def __init__(self, linear_from_mm: float | None = None, presence_weight: float = 1.0) -> None:
        super().__init__()
        self.linear_from_mm = linear_from_mm
        self.presence_weight = presence_weight

    def forward(self, predicted: Tensor, target: Tensor) -> Tensor:
        errors, logits, present = _split(predicted, target)
        if self.linear_from_mm is None:
            lengths = errors.square().sum()
        else:
            lengths = smooth_l1_loss(errors, torch.zeros_like(errors), reduction="sum", beta=self.linear_from_mm)
        presence = binary_cross_entropy_with_logits(logits, present, reduction="sum")
        return lengths / max(errors.numel(), 1) + self.presence_weight * presence / len(predicted)


class Mean(Average):  # type: ignore[misc,valid-type]
    def compute(self) -> float:
        """MONAI compares only plain numbers."""
        return float(super().compute())


class MeanErrorMm(Mean):
    """The mean absolute error of a coordinate or radius, in the zoomed frame."""

    def __init__(self) -> None:
        def errors(output: Mapping[str, Tensor]) -> Tensor:
            return _split(output["pred"], output["label"])[0].abs()[:, None]

        super().__init__(errors)


class PresenceAccuracy(Mean):
    """The share of images rightly said to hold the ventricle or not."""

    def __init__(self) -> None:
        def right(output: Mapping[str, Tensor]) -> Tensor:
            _, logits, present = _split(output["pred"], output["label"])
            return ((logits > 0) == (present > 0)).all(dim=1, keepdim=True).float()

        super().__init__(right)
