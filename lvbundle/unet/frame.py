"""The normalised frame: the heart in the middle, at one size, with the right ventricle towards −x (D1)."""

from dataclasses import dataclass

import numpy as np
import torch

from lvbundle.networks.inputs import HEART_RADIUS_MM, UNET_FIELD_MM, heart_radius_mm
from lvbundle.refine.outlines import Outlines
from lvbundle.result import EPI, equivalent_radius_mm, rays
from lvbundle.sampling import Frame
from lvbundle.study import Plane, Study

FILLED_SHARE = 0.85
"""The heart may span this much of the frame. Only a large right ventricle lowers the zoom."""


@dataclass(frozen=True, eq=False)
class HeartFrame:
    """One frame for the whole stack, in patient space, so that neighbouring slices line up in it."""

    centre_mm: np.ndarray
    axes: np.ndarray
    """[2, 3]"""
    zoom: float
    reach_mm: tuple[float, float] = (UNET_FIELD_MM / 2, UNET_FIELD_MM / 2)
    """In the frame: how far the ventricles lie from its middle, along each axis."""

    def on(self, plane: Plane, device: torch.device) -> Frame:
        centre, basis = plane.to_plane(self.centre_mm), self.axes @ np.linalg.pinv(plane.axes) / self.zoom
        return Frame(*(torch.tensor(values[None], dtype=torch.float32, device=device) for values in (centre, basis)))


def normalised_frame(
    study: Study, found: Outlines, run: range, to_apex: np.ndarray, two_chamber: Plane | None
) -> HeartFrame:
    """From a first look. The two-chamber view, if there is one, cuts the frame along y; else the septum does."""
    planes = [study.short_axis[index].plane for index in run]
    outlined = np.where(found.right_widths_mm > 1, found.right_radii_mm[:, :, 1], found.radii_mm[:, :, EPI])[run]
    directions = rays(outlined.shape[-1])
    in_plane_mm = found.centres_mm[run][:, :, None] + outlined[..., None] * directions
    heart_mm = np.array([plane.to_patient(points) for plane, points in zip(planes, in_plane_mm, strict=True)])

    pulls = (found.right_widths_mm * found.right_middles_mm)[run].sum(axis=1) @ directions
    x = -sum(pull @ plane.axes for pull, plane in zip(pulls, planes, strict=True)) + 1e-6 * planes[0].axes[0]
    if two_chamber is not None:
        x = two_chamber.normal * np.copysign(1, two_chamber.normal @ x)
    y = np.cross(to_apex, x)
    axes = np.array([np.cross(y, to_apex), y]) / np.linalg.norm(y)

    low, high = np.percentile(heart_mm.reshape(-1, 3) @ axes.T, (0.5, 99.5), axis=0)
    radius_mm = heart_radius_mm(equivalent_radius_mm(found.radii_mm[run, :, EPI]).max(axis=1))
    zoom = min(HEART_RADIUS_MM / max(radius_mm, 1), FILLED_SHARE * UNET_FIELD_MM / max(*(high - low), 1))
    return HeartFrame((low + high) / 2 @ axes, axes, zoom, tuple((high - low) / 2 * zoom))
