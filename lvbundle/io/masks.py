"""Mask files: finding a case's, bringing it onto the study's grid, and telling its ED from its ES."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine
from scipy.ndimage import affine_transform

from lvbundle.errors import InputError
from lvbundle.io.cases import IMAGE_SUFFIXES
from lvbundle.io.files import is_clutter
from lvbundle.io.label_values import LabelValues
from lvbundle.io.nifti import read_volume
from lvbundle.study import CAVITY, Grid

ENDINGS = re.compile(r"[_.-](?:gt|labels?|mask|seg|segmentation|pred|contours)$")
TOLERANCE = 0.05
"""In voxels, for what should be a whole number of them."""


def name_key(name: str) -> str:
    """`A/ED_label.nii.gz` and `a_ed.nrrd` are both `a_ed`."""
    name = name.casefold()
    name = name.removesuffix(next((suffix for suffix in IMAGE_SUFFIXES if name.endswith(suffix)), ""))
    return ENDINGS.sub("", name.replace("/", "_"))


class MaskFolder:
    """The image files at any depth of a folder, by their path in it or their own name."""

    def __init__(self, path: Path, values: LabelValues) -> None:
        self.path, self.values = path, values

    @cached_property
    def files(self) -> dict[str, list[Path]]:
        files = defaultdict(list)
        for path in sorted(self.path.rglob("*")):
            within = path.relative_to(self.path).as_posix()
            if path.name.lower().endswith(IMAGE_SUFFIXES) and not is_clutter(within):
                for key in {name_key(within), name_key(path.name)}:
                    files[key].append(path)
        return dict(files)

    def find(self, names: Iterable[str]) -> Path | None:
        """The file of the first name that has one."""
        for name in names:
            paths = self.files.get(name_key(name), [])
            if len(paths) > 1:
                raise InputError(f"Both {paths[0]} and {paths[1]} could be the mask of {name}; keep one there.")
            if paths:
                return paths[0]
        return None


def read_mask(path: Path, grid: Grid, phases: int, values: LabelValues) -> np.ndarray:
    """[x, y, slice, phase] on the grid, in our labels."""
    volume = read_volume(path)
    voxels = volume.voxels.transpose(2, 3, 0, 1)
    if voxels.shape[3] != phases:
        raise InputError(
            f"{path.name} has {voxels.shape[3]} phases and its images have {phases}; give a mask of every phase, "
            "empty where nothing was drawn, or name the frames in a datalist."
        )
    labels, to_mask = values.translate(voxels, path.name), np.linalg.inv(volume.affine) @ grid.affine
    if labels.shape[:3] == grid.shape and np.abs(to_mask - np.eye(4)).max() * max(grid.shape) < TOLERANCE:
        return labels
    if not _can_be_placed(labels, to_mask, grid):
        raise InputError(
            f"{path.name} lies on another grid than its images, and its header does not place it on theirs; "
            "save it with the images' geometry."
        )
    moved = (
        affine_transform(phase, to_mask, output_shape=grid.shape, order=0, mode="grid-constant")
        for phase in np.moveaxis(labels, 3, 0)
    )
    return np.stack(list(moved), axis=-1)


def _can_be_placed(labels: np.ndarray, to_mask: np.ndarray, grid: Grid) -> bool:
    """Whether the mask is the grid reordered, resampled or cropped.

    A tool that drops or forgets to update the header can leave a mask that still overlaps the images. So only
    what a faulty header would not give by chance is believed.
    """
    shape, to_grid = np.array(labels.shape[:3]), np.linalg.inv(to_mask)
    steps = np.abs(to_grid[:3, :3])
    aslant = (steps * shape).sum(axis=1) - (steps * shape).max(axis=1)
    if aslant.max() > 0.5:
        return False
    corners = apply_affine(to_grid, list(product(*((-0.5, size - 0.5) for size in shape)))) + 0.5
    starts, stops, step = corners.min(axis=0), corners.max(axis=0), steps.max(axis=1)
    same_voxels = np.abs(step - 1) * grid.shape < 0.5
    # A resampler may round the field of view up or down to whole voxels.
    slack = np.where(same_voxels, TOLERANCE, np.maximum(step, 1))
    at_start, at_stop = np.abs(starts) < slack, np.abs(stops - grid.shape) < slack
    if (at_start & at_stop).all():
        return True
    in_step = same_voxels & (np.abs(starts - starts.round()) < TOLERANCE)
    shifted = (shape[steps.argmax(axis=1)] == grid.shape) & ~at_start
    lost_origin = at_start[:2].all() and not at_stop[:2].all()
    marked = apply_affine(to_grid, np.argwhere(labels.any(axis=3))).round()
    return bool(
        in_step.all() and not shifted.any() and not lost_origin and ((marked >= 0) & (marked < grid.shape)).all()
    )


def ends_among(labels: Mapping[int, np.ndarray]) -> dict[str, int]:
    """Of labelled phases, the fullest is ED and the emptiest ES. One alone is not known to be either."""
    emptiest, *others = sorted(labels, key=lambda phase: np.count_nonzero(labels[phase] == CAVITY))
    return {"ED": others[-1], "ES": emptiest} if others else {f"phase{emptiest}": emptiest}
