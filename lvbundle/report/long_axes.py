"""The long axes for the player, with their mitral points and the lines in which the slices cut them."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lvbundle.fingerprint import fingerprint
from lvbundle.report.pictures import Window, picture
from lvbundle.result import Result
from lvbundle.roles import Role
from lvbundle.study import Cine, Plane

NAMES: dict[Role, str] = {"two_chamber": "2Ch", "three_chamber": "3Ch", "four_chamber": "4Ch"}
HALF_SIDE = 0.8
"""Of a picture, as a share of the ventricle's length."""
_STORED = re.compile(rb'<script type="application/json" id="long-axes">([^<]*)</script>')


def roles_shown(result: Result) -> list[Role]:
    """A series has one role, though it may hold several views."""
    return [role for role in NAMES if role in {*result.mitral_points_mm, *(series.role for series in result.series)}]


def long_axes(result: Result, frame_bytes: int, earlier: Path | None) -> dict[str, Any]:
    """A stored case has no long-axis images, so its `earlier` report gives them. No correction changes them."""
    if result.study.long_axis:
        views = [_view(result, role, cine, frame_bytes) for role, cine in _cines(result)]
    else:
        views = _carried_over(result, earlier) if earlier and roles_shown(result) else []
    return {"seal": _seal(result, views), "views": views}


def _seal(result: Result, views: list[dict[str, Any]]) -> str:
    """Shows later that the views are whole, and belong to this stack."""
    origins_mm = [cine.plane.origin_mm.tolist() for cine in result.study.short_axis]
    return fingerprint(origins_mm, result.study.phases, json.dumps(views))


def _carried_over(result: Result, report: Path) -> list[dict[str, Any]]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        if found := _STORED.search(report.read_bytes()):
            stored = json.loads(found[1])
            return stored["views"] if stored["seal"] == _seal(result, stored["views"]) else []
    return []


def _centres_mm(result: Result) -> np.ndarray:
    """[n, 3]: the ventricle's centre in each slice that holds it at ED."""
    contours, ed = result.contours, result.phases.ed or 0
    held = np.flatnonzero(contours.drawn[:, ed])
    return np.array([result.study.short_axis[i].plane.to_patient(contours.centres_mm[i, ed]) for i in held])


def _cines(result: Result) -> Iterator[tuple[Role, Cine]]:
    study = result.study
    for role in roles_shown(result):
        if (points_mm := result.mitral_points_mm.get(role)) is not None:
            distances_mm = [np.abs(cine.plane.distance_mm(points_mm)).max() for cine in study.long_axis]
            # Of a view that was acquired twice, the later one counts.
            yield role, study.long_axis[np.flatnonzero(np.isclose(distances_mm, min(distances_mm)))[-1]]
            continue
        own = tuple(cine for cine in study.long_axis if any(result.series[i].role == role for i in cine.series))
        if len(own) == 1:
            yield role, own[0]
            continue
        from lvbundle.views import choose_views  # Seldom needed, and it imports scipy.optimize.

        if cine := choose_views(replace(study, long_axis=own), _centres_mm(result), math.inf)[0].get(role):
            yield role, cine


def _view(result: Result, role: Role, cine: Cine, frame_bytes: int) -> dict[str, Any]:
    plane, fitted = cine.plane, result.mitral_plane.shifts_mm if result.mitral_plane else {}
    # The view was moved to match the stack, so what belongs to the stack is moved back onto the view's images.
    shift_mm = fitted.get(role, np.zeros(3))
    axis_mm = _centres_mm(result) - shift_mm
    length_mm = np.ptp(axis_mm @ result.study.normal) + result.study.slice_distance_mm
    width_mm = 2 * result.contours.radii_mm[result.contours.drawn].max()
    centre_mm = plane.to_patient(plane.to_plane((axis_mm[0] + axis_mm[-1]) / 2))
    window = Window(centre_mm, plane.axes, HALF_SIDE * max(length_mm, width_mm))

    landmarks, mitral_mm = result.landmarks, result.mitral_points_mm.get(role)
    if mitral_mm is None and landmarks:
        mitral_mm = landmarks.mitral_centre_mm[:, None]
    return {
        **picture(cine, window, frame_bytes),
        "name": NAMES[role],
        "note": _note(result, role),
        "mitral": None if mitral_mm is None else window.to_page(mitral_mm).round(2).tolist(),
        "apex": landmarks and window.to_page(landmarks.apex_mm - shift_mm).round(2).tolist(),
        "lines": [_line(each.plane, window, shift_mm) for each in result.study.short_axis],
    }


def _line(plane: Plane, window: Window, shift_mm: np.ndarray) -> list[float]:
    """(a, b, c), where the slice is ax + by = c on the page and (a, b) is a unit vector."""
    across = window.axes @ plane.normal
    line = np.append(across, -plane.distance_mm(window.centre_mm + shift_mm)) / np.linalg.norm(across)
    return line.round(4).tolist()


def _note(result: Result, role: Role) -> str:
    plane = result.mitral_plane
    if plane and plane.applied and role in plane.shifts_mm:
        moved_mm = round(float(np.linalg.norm(plane.shifts_mm[role])))
        return "gave the mitral plane" + f"; moved {moved_mm} mm to fit" * bool(moved_mm)
    if role in result.mitral_points_mm or not result.landmarks:
        return "not used for the mitral plane"
    return "mitral centre from all views"
