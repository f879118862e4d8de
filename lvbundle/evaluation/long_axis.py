"""The landmark networks on single long-axis pictures."""

import math
from pathlib import Path

import numpy as np

from lvbundle.datalists.entries import read_picture
from lvbundle.evaluation.trial import LongAxisPicture, Scores, Unscorable, unscorable
from lvbundle.networks import Networks
from lvbundle.networks.inputs import fov_zoom
from lvbundle.regression.long_axis import landmarks_in_view
from lvbundle.regression.slice_model import SliceModel
from lvbundle.study import Cine, Plane
from lvbundle.unet.long_axis import find_in_view


def read_long_axis(image_path: Path, mask_path: Path, pixel_mm: float) -> LongAxisPicture:
    """The reference points are derived from the mask of the cavity, as in training."""
    from lvbundle.training.mask_landmarks import landmarks_from_mask  # The training code is slow to import.

    image = read_picture(image_path)
    with unscorable():
        mask = read_picture(mask_path)
    if image.shape != mask.shape or not mask.any():
        raise Unscorable(f"{mask_path.name} must have its picture's size, and mark the cavity.")
    plane = Plane(np.zeros(3), np.eye(3)[:2], (pixel_mm, pixel_mm), image.shape)
    return LongAxisPicture(Cine(image[None], plane), landmarks_from_mask(mask > 0) * pixel_mm)


def landmark_scores(picture: LongAxisPicture, networks: Networks | None) -> tuple[Scores, np.ndarray]:
    """LM from the middle of the picture, then the U-Net from LM's answer. Also returns the last points found."""
    if networks is None:
        raise Unscorable("Long-axis pictures test our own networks; leave out --masks.")
    if not hasattr(networks, "lm"):
        raise Unscorable("The weights hold no network for long axes; leave the long-axis pictures out.")
    plane, (*mitral_mm, apex_mm) = picture.cine.plane, picture.points_mm
    model, middle_mm = SliceModel.of(picture.cine, networks, harmonic=False), np.mean(mitral_mm, axis=0)
    (found_mm,) = landmarks_in_view(model, plane.extent_mm / 2, fov_zoom(plane.shape, plane.pixel_mm))
    scores = {
        "lm_midpoint_error_mm": math.dist(found_mm[0], middle_mm),
        "lm_apex_error_mm": math.dist(found_mm[1], apex_mm),
    }
    if not hasattr(networks, "la"):
        return scores, found_mm
    view, _ = find_in_view(networks.la, picture.cine, found_mm)
    points_mm, tip_mm = view.mitral_points_mm[0, :, :2], view.apex_mm[0, :2]
    return scores | {
        "unet_points_error_mm": min(
            float(np.linalg.norm(points_mm[::way] - mitral_mm, axis=1).mean()) for way in (1, -1)
        ),
        "unet_midpoint_error_mm": math.dist(points_mm.mean(axis=0), middle_mm),
        "unet_apex_error_mm": math.dist(tip_mm, apex_mm),
    }, np.array([*points_mm, tip_mm])
