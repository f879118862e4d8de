"""Which images belong to one study. Patients and visits never mix."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import PurePosixPath

import numpy as np

from lvbundle.io.dicom.cines import find_cines, group_by
from lvbundle.io.dicom.images import Image
from lvbundle.io.dicom.stack import PARALLEL_COSINE, Stack, find_stacks

SAME_VIEW_COSINE = np.cos(np.radians(45))
"""Between the short axes of two visits."""


def split_studies(images: Sequence[Image]) -> list[list[Image]]:
    """By patient and study UID; by other tags, folder and geometry where an anonymiser has spoilt those."""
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
        studies += (
            study for visit in _by_visit(loose) for folder in _by_folder(visit, 0) for study in _by_file(folder)
        )
    # A DICOMDIR, a report or a screenshot with tags of its own is no study.
    return [study for study in studies if any(image.plane for image in study)] or [list(images)]


def _by_visit(images: list[Image]) -> list[list[Image]]:
    """A stack is a study with the images that share its date, time and patient's facts."""
    visits = group_by(images, lambda image: image.visit)
    return _apart(visits, _best_stacks(visits)) if len(visits) > 1 else visits


def _by_file(images: list[Image]) -> list[list[Image]]:
    """Multi-frame files with study UIDs of their own are separate studies where each holds the short axis."""
    files = group_by(images, lambda image: image.study_uid)
    stacks = _best_stacks(files) if len(files) > 1 else {}
    if not stacks:
        return [images]
    best = max(stacks.values(), key=lambda stack: stack.rank)
    rivals = {
        index: stack
        for index, stack in stacks.items()
        if abs(stack.normal @ best.normal) > SAME_VIEW_COSINE and stack.cines[0].spoiled == best.cines[0].spoiled
    }
    return _apart(files, rivals) if len(rivals) > 1 else [images]


def _best_stacks(groups: list[list[Image]]) -> dict[int, Stack]:
    """By the index of each group that holds one."""
    return {index: stack for index, group in enumerate(groups) for stack in find_stacks(find_cines(group))[:1]}


def _apart(groups: list[list[Image]], stacks: dict[int, Stack]) -> list[list[Image]]:
    """Each stack's group on its own, and the rest together, unless the stacks are parts of one."""
    whole = {} if len(stacks) > 1 and _are_parts_of_one(list(stacks.values())) else stacks
    rest = [image for index, group in enumerate(groups) if index not in whole for image in group]
    return [groups[index] for index in whole] + ([rest] if rest else [])


def _by_folder(images: list[Image], depth: int) -> list[list[Image]]:
    """Folders are separate studies where their stacks are not parts of one."""
    folders = group_by(images, lambda image: PurePosixPath(image.file).parent.parts[depth : depth + 1])
    if len(folders) == 1:
        return _by_folder(images, depth + 1) if PurePosixPath(images[0].file).parent.parts[depth:] else [images]
    stacks = list(_best_stacks(folders).values())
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
