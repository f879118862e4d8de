"""What the U-Nets' output maps mean, in training and inference alike."""

from torch import Tensor

from lvbundle.networks.inputs import MITRAL_SPREAD_MM

PEAK_REACH_MM = 3 * MITRAL_SPREAD_MM


def class_log_probabilities(outputs: Tensor) -> Tensor:
    """[n, label, a, b] from a short-axis network's outputs. Their last channel is the logit of presence."""
    return outputs[:, :-1].log_softmax(dim=1)


def class_probabilities(outputs: Tensor) -> Tensor:
    return outputs[:, :-1].softmax(dim=1)


def peak_points(logits: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    """Each map's [n, map, a, b] highest peak on the grid `points`: its centre [n, map, 2] and probability [n, map]."""
    grid, weights = points.flatten(0, 1), logits.flatten(2).softmax(dim=2)
    weights = weights * ((grid - grid[weights.argmax(dim=2)][:, :, None]).norm(dim=-1) < PEAK_REACH_MM)
    probabilities = weights.sum(dim=2)
    return (weights[..., None] * grid).sum(dim=2) / probabilities[..., None], probabilities
