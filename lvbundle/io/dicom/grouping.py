"""Which images belong to one study. Patients and visits never mix."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import PurePosixPath

import numpy as np

from lvbundle.io.dicom.cines import find_cines, group_by
from lvbundle.io.dicom.images import Image
from lvbundle.io.dicom.stack import PARALLEL_COSINE, Stack, find_stacks


def split_studies(images: Sequence[Image]) -> list[list[Image]]:
    """By patient and study UID; by folder where an anonymiser has left those without meaning."""
    studies = []
    for patient in group_by(images, lambda image: image.subject):
        loose = []
        for study in group_by(patient, lambda image: image.study_uid):
            if (
                study[0].study_uid
                and len({image.place for image in study}) > 1
                and len({image.file for image in study}) > 1
            ):
                studies.append(study)
            else:
                loose += study
        if loose:
            studies += _by_folder(loose, 0)
    # A DICOMDIR, a report or a screenshot with tags of its own is no study.
    return [study for study in studies if any(image.plane for image in study)] or [list(images)]


def _by_folder(images: list[Image], depth: int) -> list[list[Image]]:
    """Folders are separate studies where their stacks are not parts of one."""
    folders = group_by(images, lambda image: PurePosixPath(image.file).parent.parts[depth : depth + 1])
    if len(folders) == 1:
        return _by_folder(images, depth + 1) if PurePosixPath(images[0].file).parent.parts[depth:] else [images]
    stacks = [stack for folder in folders for stack in find_stacks(find_cines(folder))[:1]]
    if len(stacks) < 2 or _are_parts_of_one(stacks):
        return [images]
    return [study for folder in folders for study in _by_folder(folder, depth + 1)]


def _are_parts_of_one(stacks: list[Stack]) -> bool:
    """Each starts one slice on from where another ends."""
    normal, step_mm = stacks[0].normal, stacks[0].distance_mm
    return all(
        after.normal @ normal > PARALLEL_COSINE
        and np.linalg.norm(after.cines[0].plane.origin_mm - before.cines[-1].plane.origin_mm - step_mm * normal) < 1
        for before, after in pairwise(sorted(stacks, key=lambda stack: stack.positions_mm[0]))
    )
