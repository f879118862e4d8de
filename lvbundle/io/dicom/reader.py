"""One study's images to a `Study`. Only the cines that may be used are decoded."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mode

from lvbundle.cycle import images_close_the_cycle
from lvbundle.errors import InputError
from lvbundle.io.dicom import facts
from lvbundle.io.dicom.cines import LEAST_CINE_FRAMES, CineImages
from lvbundle.io.dicom.flags import choice_flags, damage_flag, frame_flags, spacing_flags, unread_flag
from lvbundle.io.dicom.gaps import spans_heartbeat
from lvbundle.io.dicom.images import Image
from lvbundle.io.dicom.pixels import read_pixels, take_frames
from lvbundle.io.dicom.selection import Selection, select
from lvbundle.io.limits import LEAST_SLICES, check_pixel_count
from lvbundle.roles import Roles
from lvbundle.study import Cine, Study

MOST_LOST_SHARE = 0.2
"""Of the stack's slices. With more of them damaged, no result is worth reviewing."""


def read_study(images: Sequence[Image], container: Path, name: str, faults: Collection[str], roles: Roles) -> Study:
    """`faults` says what is wrong with each file beside the images whose header could not be read."""
    selection = select(images, name, roles)
    if not selection.stacks:
        raise InputError(_no_stack_message(selection, name, faults))
    stack = selection.stacks[0]
    grid, phases = stack.grid(), mode(cine.phases for cine in stack.cines)
    used = [cine for cine in (*stack.cines, *selection.crossing) if len(cine.images) >= cine.phases / 2]
    check_pixel_count(sum(max(phases, cine.phases) * math.prod(cine.plane.shape) for cine in used), name)
    check_pixel_count(phases * math.prod(grid.shape), name)
    pixels, readable = read_pixels(used, container)

    def is_lost(cine: CineImages) -> bool:
        return sum(image in readable for image in cine.images) < cine.phases / 2

    if lost := list(filter(is_lost, stack.cines)):
        if len(lost) > MOST_LOST_SHARE * len(stack.cines):
            raise InputError(
                f"{name}: most images of {len(lost)} of its {len(stack.cines)} slices are damaged or missing; "
                "export the study again."
            )
        pixels.clear()
        gone = {image for cine in lost for image in cine.images}
        study = read_study(_without(gone, images), container, name, (), roles)
        return replace(study, flags=(*study.flags, damage_flag(gone)))
    damaged = dict.fromkeys(filter(is_lost, selection.crossing))
    if chosen := next((cine for cine in damaged if selection.crossing[cine]), None):
        raise InputError(f"Most images of series {chosen.images[0].series_number} are damaged; choose another series.")
    long_axes = [cine for cine in selection.crossing if cine not in damaged]
    gaps = list(frame_flags(stack, grid, long_axes, readable))
    if left_out := [*selection.remnants(), *(image for cine in damaged for image in cine.images)]:
        gaps.append(damage_flag(left_out))
    if faults and not gaps:
        gaps.append(unread_flag(faults))
    index_of = {image: index for index, members in enumerate(selection.members) for image in members}

    def load(cine: CineImages) -> Cine:
        frames, sources = take_frames(cine, pixels.pop(cine), readable, phases)
        series = tuple(sorted({index_of[image] for image in cine.images}))
        return Cine(frames, cine.plane, series, sources, selection.crossing.get(cine))

    first = stack.cines[0].images[0]
    study = Study(
        short_axis=tuple(map(load, stack.cines)),
        slice_distance_mm=stack.distance_mm,
        grid=grid,
        long_axis=tuple(map(load, long_axes)),
        series=selection.series(damaged),
        flags=(*spacing_flags(stack, grid), *choice_flags(selection, roles), *gaps),
        subject=facts.subject_of(first.visit),
        identifiers=facts.identifiers_of(first),
        heart_rate_bpm=facts.heart_rate_bpm(stack.cines),
        phase_times_ms=facts.phase_times_ms(stack.cines, phases),
        container=container,
    )
    return replace(study, periodic=spans_heartbeat(stack) and images_close_the_cycle(study))


def _without(gone: set[Image], images: Sequence[Image]) -> list[Image]:
    reason = "Most images of its slice are damaged or missing."
    return [replace(image, unusable=reason) if image in gone else image for image in images]


def _no_stack_message(selection: Selection, name: str, faults: Collection[str]) -> str:
    if selection.chosen:
        return f"{name} has no short-axis cine among the series that are left; leave fewer out."
    if faults:
        return f"{name} has no short-axis cine, and a file that is {mode(faults)}; export the study again."
    problem = mode(image.unusable for image in selection.images)
    if problem is not None:
        return f"{name} has no usable short-axis cine. {problem} Export the cine series again, with their tags kept."
    return (
        f"{name} has no short-axis cine: it needs {LEAST_SLICES} or more parallel slices of {LEAST_CINE_FRAMES} or "
        f"more phases, and has {len(selection.cines)} cine slices in all; export the whole study."
    )
