"""Contours in the Sunnybrook challenge's text files, placed in the study that they were drawn on."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

import numpy as np
from matplotlib.path import Path as Polygon
from nibabel.affines import apply_affine

from lvbundle.errors import InputError
from lvbundle.study import CAVITY, MYOCARDIUM, RAS_TO_LPS, Plane, Study

CONTOUR_NAME = re.compile(r"IM-\d+-(?P<image>\d+)-(?P<kind>[io])contour-manual\.txt", re.IGNORECASE)
"""The papillary muscles' files (p1contour, p2contour) do not match: the muscles count as blood."""
IMAGE_NAME = re.compile(r"(?:IM-\d+-)?(?P<image>\d+)\.dcm", re.IGNORECASE)
"""A contour's own series number is 0001 whatever its image's is, so only the last number ties the two."""
FIRST_CENTRE_PX = 0.5
"""The files count from the first pixel's corner."""
TIE_BREAK_PX = (2e-3, 1e-3)
"""Points lie on half pixels, so many centres are on the line. Nudged, half of them count, which keeps the area."""


@dataclass(frozen=True, eq=False)
class DrawnContour:
    slice_index: int
    """Into `Study.short_axis`."""
    phase: int
    kind: Literal["endo", "epi"]
    points_mm: np.ndarray
    """[point, 2], in that slice's plane."""


def contour_files(folder: Path) -> list[Path]:
    """At any depth."""
    return sorted(path for path in folder.rglob("*") if CONTOUR_NAME.fullmatch(path.name))


def read_contours(folder: Path, study: Study) -> list[DrawnContour]:
    """One study's contours, at any depth of `folder`."""
    files = {path: match for path in contour_files(folder) if (match := CONTOUR_NAME.fullmatch(path.name))}
    if not files:
        raise InputError(f"{folder} holds no file named like IM-0001-0048-icontour-manual.txt; check the path.")
    places = _places(study)
    contours: dict[tuple[int, int, str], DrawnContour] = {}
    for path, match in files.items():
        number = int(match["image"])
        if len(places[number]) != 1:
            raise InputError(
                f"{path.name} is drawn on image {number}, but the short-axis stack has "
                f"{len(places[number])} images of that number; give the one series that was drawn on."
            )
        ((index, phase),) = places[number]
        kind: Literal["endo", "epi"] = "endo" if match["kind"].lower() == "i" else "epi"
        if (index, phase, kind) in contours:
            raise InputError(f"{folder} holds {path.name} twice; give one reader's contours of one study.")
        contours[index, phase, kind] = DrawnContour(index, phase, kind, _points(path, study.short_axis[index].plane))
    return list(contours.values())


def fill(contour: DrawnContour, study: Study) -> np.ndarray:
    """[x, y]: the voxels of the study's grid whose centres lie inside."""
    in_patient = study.short_axis[contour.slice_index].plane.to_patient(contour.points_mm)
    corners = apply_affine(np.linalg.inv(RAS_TO_LPS @ study.grid.affine), in_patient)[:, :2]
    centres = np.moveaxis(np.indices(study.grid.shape[:2]), 0, -1) + TIE_BREAK_PX
    inside = ((centres >= corners.min(axis=0)) & (centres <= corners.max(axis=0))).all(axis=-1)
    inside[inside] = Polygon(corners).contains_points(centres[inside])
    return inside


def drawn_labels(contours: Iterable[DrawnContour], study: Study) -> np.ndarray:
    """[x, y, slice, phase] on the study's grid. There is myocardium only where both contours were drawn."""
    labels = np.zeros((*study.grid.shape, study.phases), np.uint8, order="F")
    for contour in sorted(contours, key=lambda contour: contour.kind):
        image, inside = labels[:, :, study.slice_number(contour.slice_index), contour.phase], fill(contour, study)
        if contour.kind == "endo":
            image[inside] = CAVITY
        elif image.any():
            image[inside & (image == 0)] = MYOCARDIUM
    return labels


def _places(study: Study) -> dict[int, set[tuple[int, int]]]:
    """The slices and phases that come from the files of each number."""
    places = defaultdict(set)
    for index, cine in enumerate(study.short_axis):
        for phase, source in enumerate(cine.sources):
            if source and (match := IMAGE_NAME.fullmatch(PurePosixPath(source.file).name)):
                places[int(match["image"])].add((index, phase))
    return places


def _points(path: Path, plane: Plane) -> np.ndarray:
    problem = f"{path.name} is not three or more lines of x and y within its image, in pixels; export it again."
    try:
        points_px = np.array([line.split() for line in path.read_text("utf-8-sig").splitlines() if line.strip()], float)
    except (OSError, ValueError) as error:
        raise InputError(problem) from error
    if len(points_px) < 3 or points_px.shape[1] != 2 or not ((points_px >= 0) & (points_px <= plane.shape)).all():
        raise InputError(problem)
    return (points_px - FIRST_CENTRE_PX) * plane.pixel_mm
