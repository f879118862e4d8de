"""The cavity and the mitral points in every long-axis view and phase (D3)."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from lvbundle.measure import base_and_apex_mm
from lvbundle.networks import DilatedUNet
from lvbundle.networks.inputs import CROP, HEART_LENGTH_MM, upright_frame, z_score
from lvbundle.networks.maps import peak_points
from lvbundle.parallel import side_by_side
from lvbundle.refine.breath_hold import View
from lvbundle.refine.cycle_fit import TIME_HARMONICS
from lvbundle.refine.extent import Extent
from lvbundle.refine.mitral_plane import cut_at_mitral_plane
from lvbundle.refine.smoothing import centre_outliers, smooth
from lvbundle.regression.locate import Survey
from lvbundle.regression.long_axis import WITHOUT, checked_landmarks
from lvbundle.result import Landmarks, Segmentation, rays
from lvbundle.sampling import sample
from lvbundle.study import Cine, Flag, Role, Study
from lvbundle.unet.tracing import along_rays, centroids, connected, steepened

LEAST_CONFIDENCE = 0.6
"""The share of a mitral point's map that lies about its peak."""
MOST_UNSURE = 0.12
"""The share of a view's phases that may fall short of that, and be bridged by the others."""
BATCHES = 6
"""A view's phases are split into this many, for the cores to share."""
JUMP_MM = 6.0
REACH_MM = 90.0
PLANE_VIEWS: tuple[Role, ...] = ("two_chamber", "four_chamber")
"""In the three-chamber view the cavity's base spans the aortic valve too, so it serves only in their absence."""


def with_long_axes(
    study: Study,
    found: Segmentation,
    cines: Mapping[Role, Cine],
    network: DilatedUNet,
    ends: list[int],
    extent: Extent,
    survey: Survey,
) -> Segmentation:
    """Adds the landmarks, and cuts the contours at the mitral plane unless it is doubtful."""
    run = extent.runs[0]
    centre_mm = np.mean([study.short_axis[i].plane.to_patient(found.contours.centres_mm[i, ends[0]]) for i in run], 0)
    edges_mm = base_and_apex_mm(study, run, extent.base_first)
    axis_mm = centre_mm + np.outer(edges_mm - centre_mm @ study.normal, study.normal)
    seen = {
        role: find_in_view(network, cine, cine.plane.to_plane(axis_mm), ends[0], study.periodic)
        for role, cine in cines.items()
    }
    found = replace(found, mitral_points_mm={role: view.mitral_points_mm for role, (view, _) in seen.items()})

    sure = {role: view for role, (view, usable) in seen.items() if usable}
    views = {role: view for role, view in sure.items() if role in PLANE_VIEWS} or sure
    if not views:
        flag = Flag("landmarks_rejected", f"The mitral valve was not found in the long axes; {WITHOUT}")
        return replace(found, flags=(*found.flags, flag))
    contours, plane, moved, flags = cut_at_mitral_plane(
        study, found.contours, views, ends, extent.base_first, survey.zoom
    )
    mitral_mm, apex_mm = np.mean([[view.mitral_points_mm.mean(axis=1), view.apex_mm] for view in moved], axis=0)
    landmarks, rejection = checked_landmarks(study, survey, Landmarks(mitral_mm, apex_mm))
    if landmarks is None:
        return replace(found, flags=(*found.flags, *rejection))
    return replace(found, contours=contours, landmarks=landmarks, mitral_plane=plane, flags=(*found.flags, *flags))


def find_in_view(
    network: DilatedUNet, cine: Cine, guess_mm: np.ndarray, ed: int = 0, periodic: bool = True
) -> tuple[View, bool]:
    """From a rough in-plane [mitral midpoint, apex] at ED. Also returns whether the points are sure enough to use."""
    at_ed = replace(cine, frames=cine.frames[[ed]])
    for _ in range(2):
        rough = View(cine.plane, *_look(network, at_ed, guess_mm)[:2])
        found_mm = cine.plane.to_plane(np.array([rough.mitral_points_mm[0].mean(axis=0), rough.apex_mm[0]]))
        if np.linalg.norm(np.diff(found_mm, axis=0)) > 0.4 * np.linalg.norm(np.diff(guess_mm, axis=0)):
            guess_mm = found_mm
    points_mm, outlines_mm, confidences = _look(network, cine, guess_mm)
    jump_mm = JUMP_MM * float(np.linalg.norm(np.diff(guess_mm, axis=0))) / HEART_LENGTH_MM
    unsure = confidences.min(axis=1) < LEAST_CONFIDENCE
    for point in points_mm.swapaxes(0, 1):
        point[:] = smooth(point, TIME_HARMONICS, unsure | centre_outliers(point, jump_mm, periodic), periodic)
    view = View(cine.plane, points_mm, smooth(outlines_mm, TIME_HARMONICS, unsure, periodic))
    return view, bool(unsure.mean() <= MOST_UNSURE)


@torch.inference_mode()
def _look(network: DilatedUNet, cine: Cine, guess_mm: np.ndarray) -> tuple[np.ndarray, ...]:
    """Mitral points and the cavity's outline in patient space, and each point's confidence; with the mirror image."""
    device = network.output.weight.device
    frame = upright_frame(torch.tensor(guess_mm[None], dtype=torch.float32, device=device))
    points = CROP.points.to(device)
    frames = torch.from_numpy(cine.frames).to(device)[None]
    images = z_score(*sample(frames, cine.plane.pixel_mm, frame.to_source(points[None]))).transpose(0, 1)

    @torch.inference_mode()
    def mirrored_mean(batch: Tensor) -> Tensor:
        plain, mirrored = network(torch.cat([batch, batch.flip(3)])).chunk(2)
        return (plain + mirrored.flip(3)[:, [0, 2, 1]]) / 2

    logits = torch.cat(side_by_side(mirrored_mean, images.tensor_split(min(BATCHES, len(images))), device))

    peaks, confidences = peak_points(logits[:, 1:], points)
    cavity = logits[:, :1].sigmoid()
    centres = centroids(steepened(cavity[:, 0]), points, points.new_zeros(len(cavity), 2), HEART_LENGTH_MM)
    centres_mm = frame.to_source(centres[None])[0]
    profiles, radii_mm = along_rays(cavity, frame, centres_mm, REACH_MM)
    lengths_mm = connected(profiles[:, 0]).sum(dim=1) * 2 * radii_mm[0]
    outlines_mm = centres_mm[:, None] + lengths_mm[..., None] * points.new_tensor(rays(lengths_mm.shape[-1]))
    in_plane = (frame.to_source(peaks[None])[0], outlines_mm)
    return *(cine.plane.to_patient(each.cpu().double().numpy()) for each in in_plane), confidences.cpu().numpy()
