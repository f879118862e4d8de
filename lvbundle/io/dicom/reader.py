"""One study's images to a `Study`. Only the cines that may be used are decoded."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import mode

import numpy as np

from lvbundle.errors import InputError
from lvbundle.io.dicom.cines import LEAST_CINE_FRAMES, CineImages, find_cines, group_by
from lvbundle.io.dicom.flags import choice_flags, damage_flag, frame_flags, spacing_flags
from lvbundle.io.dicom.images import Image, read_pixels
from lvbundle.io.dicom.stack import Stack, find_stacks
from lvbundle.io.files import Container
from lvbundle.io.limits import LEAST_SLICES, check_pixel_count
from lvbundle.study import Cine, Series, Study

LONG_AXIS_COSINE = np.cos(np.radians(60))
"""Between the normals. A plane more nearly parallel to the stack is no long axis."""
MOST_LOST_SHARE = 0.2
"""Of the stack's slices. With more of them damaged, no result is worth reviewing."""


def read_study(images: Sequence[Image], container: Container, name: str) -> Study:
    cines = find_cines(images)
    stacks = find_stacks(cines)
    if not stacks:
        raise InputError(_no_stack_message(images, cines, name))
    stack = stacks[0]
    grid, phases = stack.grid(), mode(cine.phases for cine in stack.cines)
    crossing = [
        cine
        for cine in sorted(cines, key=lambda cine: cine.acquired)
        if abs(cine.plane.normal @ stack.normal) < LONG_AXIS_COSINE
        and not (cine.spoiled and not stack.cines[0].spoiled)
    ]
    used = [*stack.cines, *crossing]
    check_pixel_count(sum(max(phases, cine.phases) * int(np.prod(cine.plane.shape)) for cine in used), name)
    check_pixel_count(phases * int(np.prod(grid.shape, dtype=float)), name)
    with container.opened() as open_file:
        pixels = read_pixels([image for cine in used for image in cine.images], open_file)

    def readable(cine: CineImages) -> int:
        return sum(image in pixels for image in cine.images)

    if lost := [cine for cine in stack.cines if readable(cine) < cine.phases / 2]:
        if len(lost) > MOST_LOST_SHARE * len(stack.cines):
            raise InputError(
                f"{name}: most images of {len(lost)} of its {len(stack.cines)} slices are damaged or missing; "
                "export the study again."
            )
        pixels.clear()
        return _without(lost, images, container, name)
    crossing = [cine for cine in crossing if readable(cine) >= cine.phases / 2]
    flags = (*spacing_flags(stack, grid), *choice_flags(stack, stacks[1:], cines), *frame_flags(stack, grid, pixels))

    series = _series_of(images)
    index_of = {image: index for index, members in enumerate(series) for image in members}

    def load(cine: CineImages) -> Cine:
        return Cine(
            _frames(cine, pixels, phases), cine.plane, tuple(sorted({index_of[image] for image in cine.images}))
        )

    reasons = {
        **dict.fromkeys(cines, "It is a cine, but neither part of the stack nor a long axis."),
        **dict.fromkeys(crossing, "It cuts across the stack."),
        **{cine: "It is another stack." for other in stacks[1:] for cine in other.cines},
        **dict.fromkeys(stack.replaced, "Its slice was acquired again later."),
    }
    return Study(
        short_axis=tuple(map(load, stack.cines)),
        slice_distance_mm=stack.distance_mm,
        grid=grid,
        long_axis=tuple(map(load, crossing)),
        series=tuple(_roles(series, stack, reasons)),
        periodic=all(cine.closed for cine in stack.cines),
        flags=flags,
    )


def _without(lost: list[CineImages], images: Sequence[Image], container: Container, name: str) -> Study:
    gone = {image for cine in lost for image in cine.images}
    reason = "Most images of its slice are damaged or missing."
    study = read_study(
        [replace(image, unusable=reason) if image in gone else image for image in images], container, name
    )
    return replace(study, flags=(*study.flags, damage_flag(lost)))


def _frames(cine: CineImages, pixels: dict[Image, np.ndarray], phases: int) -> np.ndarray:
    """The cine at `phases` even steps, interpolated in time if it has another number or lacks some."""
    whole = [(slot, pixels.pop(image)) for slot, image in zip(cine.slots, cine.images, strict=True) if image in pixels]
    frames = np.stack([frame for _, frame in whole])
    if len(frames) == cine.phases == phases:
        return frames
    wanted, times = np.arange(phases) / phases, np.array([slot for slot, _ in whole]) / cine.phases
    weights = [np.interp(wanted, times, one, period=1 if cine.closed else None) for one in np.eye(len(times))]
    return np.tensordot(np.array(weights, np.float32).T, frames, axes=1)


def _series_of(images: Sequence[Image]) -> list[list[Image]]:
    uids = Counter(image.series_uid for image in images)
    series = group_by(
        images, lambda image: (image.series_number, image.description, uids[image.series_uid] > 1 and image.series_uid)
    )
    return sorted(series, key=lambda members: (members[0].series_number or 0, min(image.place for image in members)))


def _roles(series: list[list[Image]], stack: Stack, reasons: Mapping[CineImages, str]) -> Iterator[Series]:
    in_stack = {image for cine in stack.cines for image in cine.images}
    reason_of = {image: reason for cine, reason in reasons.items() for image in cine.images}
    for members in series:
        first = members[0]
        if in_stack.intersection(members):
            yield Series(first.series_number, first.description, "short_axis", "It is in the stack of parallel cines.")
        else:
            reason = next((reason_of[image] for image in members if image in reason_of), first.unusable)
            yield Series(first.series_number, first.description, "unused", reason or "It is not a cine.")


def _no_stack_message(images: Sequence[Image], cines: Sequence[CineImages], name: str) -> str:
    problem = mode(image.unusable for image in images)
    if problem is not None:
        return f"{name} has no usable short-axis cine. {problem} Export the cine series again, with their tags kept."
    return (
        f"{name} has no short-axis cine: it needs {LEAST_SLICES} or more parallel slices of "
        f"{LEAST_CINE_FRAMES} or more phases, and has {len(cines)} cine slices in all; export the whole study."
    )
