"""The evidence that a slice holds the ventricle at ED and at ES.

The networks judge each image alone, and have seen few slices above the base. A second opinion on the basal
slices comes from comparing each with the widest: above the valve the outline narrows and the wall turns bright.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lvbundle.parallel import side_by_side
from lvbundle.refine.extent import LEAST_EVIDENCE
from lvbundle.regression.slice_model import POSES, SliceModel
from lvbundle.result import ENDO, EPI, Landmarks, area_mm2
from lvbundle.study import Study

BASAL_SIDE = 0.7
"""Slices beyond this fraction of the axis are judged by their shape too."""
CENTRE_WEIGHT, BOUNDARY_WEIGHT = 0.5, 0.25
"""MB counts less, because on new subjects it is too sure of itself."""
PLAIN_LOGIT = 4.5
"""Short of this, either way, CTR looks again in every pose."""
SHAPE_COEFFICIENTS = np.array([8.97, -9.27, -1.85, 7.55])
"""Of a logistic regression on `shape_features`, from `scripts/fit_basal_slices.py`."""
MOST_NETWORK_LOGIT = 1.5
"""At the base, so that the shape overrules the networks where hardly a slice of ventricle has looked like it."""
MOST_SHAPE_LOGIT = 3.0

LANDMARK_LOGIT_MM = 3.0
"""A slice's odds fall by e for each such distance beyond a landmark, as fits an error of SD 5 mm."""
MOST_LANDMARK_LOGIT = 1.5
"""Lying between the landmarks tips a close call, but cannot outvote the image: breath-holds differ."""


@dataclass(frozen=True, eq=False)
class Appearance:
    """One slice at ED and ES."""

    logits: np.ndarray
    """[ED or ES]: the networks' opinion."""
    radii_mm: np.ndarray
    """[ED or ES, ENDO or EPI, angle]"""
    wall_brightness: np.ndarray
    """[ED or ES, angle], as a share of the blood's."""

    @property
    def outer_area_mm2(self) -> np.ndarray:
        return np.maximum(area_mm2(self.radii_mm[:, EPI]), 1)


def appearances(
    models: Sequence[SliceModel], centres_mm: Mapping[int, np.ndarray], ends: list[int], zoom: float
) -> dict[int, Appearance]:
    """Of the slices for which there are centres [ED or ES, 2]."""

    def of(index: int) -> Appearance:
        return appearance(models[index].alone(ends), centres_mm[index], zoom)

    return dict(zip(centres_mm, side_by_side(of, centres_mm, models[0].networks.device), strict=True))


def appearance(model: SliceModel, centres_mm: np.ndarray, zoom: float) -> Appearance:
    """`model` holds ED and ES alone: the end slices' labels all come with that stand-in for the harmonic."""
    radii_mm, boundary_logits = model.radii(centres_mm, zoom)
    _, centre_logits = model.centres(centres_mm, zoom)
    if np.abs(_opinion(centre_logits, boundary_logits)).min() < PLAIN_LOGIT:
        _, centre_logits = model.centres(centres_mm, zoom, poses=len(POSES))
    endo, epi = radii_mm[:, ENDO], radii_mm[:, EPI]
    blood = model.intensities(centres_mm, np.stack([share * endo for share in (0.2, 0.4, 0.6, 0.8)], axis=1))
    wall = model.intensities(centres_mm, np.stack([endo + share * (epi - endo) for share in (0.3, 0.5, 0.7)], axis=1))
    return Appearance(
        logits=_opinion(centre_logits, boundary_logits),
        radii_mm=radii_mm,
        wall_brightness=wall.mean(axis=1) / np.maximum(np.percentile(blood, 70, axis=(1, 2))[:, None], 1e-12),
    )


def _opinion(centre_logits: np.ndarray, boundary_logits: np.ndarray) -> np.ndarray:
    return CENTRE_WEIGHT * centre_logits + BOUNDARY_WEIGHT * boundary_logits


def shape_features(basal: Appearance, inner: Sequence[Appearance]) -> np.ndarray:
    """[ED or ES, 4], against the widest of the slices on its apical side.

    The log of their areas' ratio; how far the wall has turned from muscle to blood; whether at ES; and 1.
    A dark wall is no evidence: on GE scanners, true basal slices often have one.
    """
    areas = np.array([each.outer_area_mm2 for each in inner])
    widest = np.array([inner[index].wall_brightness[phase] for phase, index in enumerate(areas.argmax(axis=0))])
    muscle = np.minimum(np.median(widest, axis=1, keepdims=True), 0.9)
    bright = np.clip((basal.wall_brightness - muscle) / (1 - muscle), 0, 1).mean(axis=1)
    return np.column_stack([np.log(basal.outer_area_mm2 / areas.max(axis=0)), bright, (0, 1), (1, 1)])


def basal_logits(basal: Appearance, inner: Sequence[Appearance]) -> np.ndarray:
    """[ED or ES]: both opinions together."""
    shape = shape_features(basal, inner) @ SHAPE_COEFFICIENTS
    return np.minimum(basal.logits, MOST_NETWORK_LOGIT) + np.minimum(shape, MOST_SHAPE_LOGIT)


def slice_logits(looks: Mapping[int, Appearance], fractions: np.ndarray) -> np.ndarray:
    """[ED or ES, slice], for slices at `fractions` of the way from apex to base. One that was not looked at is out."""
    logits = np.full((2, len(fractions)), LEAST_EVIDENCE)
    for index, look in looks.items():
        inner = [other for number, other in looks.items() if fractions[number] < fractions[index]]
        logits[:, index] = basal_logits(look, inner) if fractions[index] > BASAL_SIDE and inner else look.logits
    return logits


def landmark_logits(study: Study, landmarks: Landmarks, ends: list[int], zoom: float) -> np.ndarray:
    """[ED or ES, slice]"""
    low, high = np.sort(np.array([landmarks.mitral_centre_mm[ends], landmarks.apex_mm[ends]]) @ study.normal, axis=0)
    inside_mm = np.minimum(study.positions_mm - low[:, None], high[:, None] - study.positions_mm)
    return np.minimum(inside_mm * zoom / LANDMARK_LOGIT_MM, MOST_LANDMARK_LOGIT)
