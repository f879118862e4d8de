"""The U-Nets' losses and validation metrics. Targets are the maps of `map_batches`, NaN where unknown."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from lvbundle.networks.inputs import CROP
from lvbundle.networks.maps import class_log_probabilities, peak_points
from lvbundle.training.objective import Mean

IMPOSSIBLE = -1e4
DOUBT = 0.005
"""In every label of presence, so that its logits stay on one scale however long the training."""


def _dice(predicted: Tensor, target: Tensor) -> Tensor:
    """[class], over a whole batch's known pixels."""
    predicted, target = predicted * target.isfinite(), target.nan_to_num()
    overlap, total = (values.sum(dim=(0, 2, 3)) for values in (predicted * target, predicted**2 + target**2))
    return (2 * overlap + 1) / (total + 1)


class PartialLabelLoss(nn.Module):
    """Cross-entropy and Dice over the labelled classes. A pixel with none of them may be any that is unlabelled."""

    def __init__(self, entropy_weight: float = 4.0, presence_weight: float = 0.3) -> None:
        super().__init__()
        self.entropy_weight, self.presence_weight = entropy_weight, presence_weight

    def forward(self, predicted: Tensor, target: Tensor) -> Tensor:
        predicted = predicted.contiguous()
        classes, present = target[:, :-1], target[:, -1]
        background, logs = class_log_probabilities(predicted).split([1, classes.shape[1]], dim=1)
        rest = torch.cat([background, logs.masked_fill(classes.isfinite(), IMPOSSIBLE)], dim=1).logsumexp(dim=1)
        known = classes.nan_to_num()
        entropy = -((known * logs).sum(dim=1) + (1 - known.sum(dim=1)) * rest).mean()

        judged = present.isfinite()
        errors = (
            binary_cross_entropy_with_logits(
                predicted[:, -1], present.nan_to_num().clamp(DOUBT, 1 - DOUBT), reduction="none"
            )
            * judged
        )
        presence = (errors.sum(dim=(1, 2)) / judged.sum(dim=(1, 2)).clamp(min=1)).mean()
        return self.entropy_weight * entropy + 1 - _dice(logs.exp(), classes).mean() + self.presence_weight * presence


class MitralMapLoss(nn.Module):
    """Cross-entropy of the cavity, and the divergence of each point's map from its Gaussian."""

    def __init__(self, cavity_weight: float = 10.0) -> None:
        super().__init__()
        self.cavity_weight = cavity_weight

    def forward(self, predicted: Tensor, target: Tensor) -> Tensor:
        peaks = target[:, 1:].flatten(2)
        peaks = peaks / peaks.sum(dim=2, keepdim=True).clamp(min=1)
        divergence = (peaks.xlogy(peaks) - peaks * predicted[:, 1:].flatten(2).log_softmax(dim=2)).sum(dim=2).mean()
        return divergence + self.cavity_weight * binary_cross_entropy_with_logits(predicted[:, 0], target[:, 0])


class OverlapError(Mean):
    """One minus the Dice coefficient, in percent, as a mean over the three classes."""

    def __init__(self) -> None:
        def errors(output: Mapping[str, Tensor]) -> Tensor:
            winners = class_log_probabilities(output["pred"]).argmax(dim=1, keepdim=True)
            masks = torch.cat([winners == value for value in (1, 2, 3)], dim=1).float()
            return 100 * (1 - _dice(masks, output["label"][:, :-1].round()))[:, None]

        super().__init__(errors)


class PeakErrorMm(Mean):
    """The mean distance of a mitral point from its label, in the zoomed frame."""

    def __init__(self) -> None:
        def errors(output: Mapping[str, Tensor]) -> Tensor:
            maps = (output["pred"][:, 1:], output["label"][:, 1:].clamp(min=1e-9).log())
            found, labelled = (peak_points(logits, CROP.points.to(logits))[0] for logits in maps)
            return (found - labelled).norm(dim=-1).reshape(-1, 1)

        super().__init__(errors)
