"""Which images belong to one study. Patients and visits never mix."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import PurePosixPath

import numpy as np

from lvbundle.io.dicom.cines import find_cines, group_by
from lvbundle.io.dicom.images import Image
from lvbundle.io.dicom.stack import PARALLEL_COSINE, Stack, find_stacks

SAME_VIEW_COSINE = np.cos(np.radians(45))
"""Between the short axes of two visits."""
COPIED_COSINE = np.cos(np.radians(1))
"""Between stacks of one visit, one of which was planned by copying the other."""


def split_studies(by_uid: Iterable[list[Image]]) -> Iterator[list[Image]]:
    """One patient's images by study UID; by other tags, folder and geometry where an anonymiser has spoilt those."""
    loose = []
    for study in by_uid:
        if _joins_series(study) and not _holds_several_visits(study):
            yield study
        else:
            loose += study
    yield from (study for visit in _by_visit(loose) for folder in _by_folder(visit, 0) for study in _by_uid(folder))


def _joins_series(study: list[Image]) -> bool:
    """Some anonymisers give each file or series a study UID of its own. One that several series share is real."""
    uids = Counter(image.series_uid for image in study)
    series = {(image.series_number, uids[image.series_uid] > 1 and image.series_uid) for image in study}
    return bool(study[0].study_uid) and len(series) > 1 and len({image.place for image in study}) > 1


def _holds_several_visits(study: list[Image]) -> bool:
    """Some anonymisers give all studies one UID. But a true study's weight or time may change between its series."""
    visits = group_by((image for image in study if image.unusable is None), lambda image: image.visit)
    if len(visits) < 2:
        return False
    tags = [visit[0].visit for visit in visits]
    if len({each.birth_date for each in tags} - {""}) > 1 or {each.sex for each in tags} >= {"F", "M"}:
        return True
    stacks = len(_rivals(visits))
    only_times_differ = len({each._replace(time="") for each in tags}) == 1
    time_per_series = only_times_differ and stacks < len(visits) and not any(map(_joins_series, visits))
    return stacks > 1 and not time_per_series


def _by_visit(images: list[Image]) -> list[list[Image]]:
    """A stack is a study with the images that share its date, time and patient's facts."""
    visits = group_by(images, lambda image: image.visit)
    return _apart(visits, _best_stacks(visits)) if len(visits) > 1 else visits


def _by_uid(images: list[Image]) -> list[list[Image]]:
    """Files or series with study UIDs of their own are separate studies where each holds a short axis."""
    groups = group_by(images, lambda image: image.study_uid)
    rivals = _rivals(groups) if len(groups) > 1 else {}
    return _apart(groups, rivals) if len(rivals) > 1 else [images]


def _rivals(groups: list[list[Image]]) -> dict[int, Stack]:
    """The groups' stacks, but for those that the visit of the best one may well have besides."""
    stacks = _best_stacks(groups)
    if not stacks:
        return {}
    best = max(stacks.values(), key=lambda stack: (stack.plausible, not stack.cines[0].spoiled, stack.rank))

    def accompanies(stack: Stack, group: list[Image]) -> bool:
        cosine = abs(stack.normal @ best.normal)
        tagging = stack.cines[0].spoiled and not best.cines[0].spoiled and cosine > COPIED_COSINE
        return tagging or (cosine < SAME_VIEW_COSINE and len(find_cines(group)) == len(stack.cines))

    return {index: stack for index, stack in stacks.items() if not accompanies(stack, groups[index])}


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
    stacks = list(_rivals(folders).values())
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
