"""What is doubtful about a stack as it was exported."""

from collections.abc import Container, Iterable, Iterator, Sequence

import numpy as np

from lvbundle.io.dicom.cines import CineImages
from lvbundle.io.dicom.images import Image
from lvbundle.io.dicom.stack import Stack
from lvbundle.study import Flag, Grid

UNEVEN_SHARE = 0.15
UNANGLED_COSINE = np.cos(np.radians(5))
NEARLY_PARALLEL_COSINE = np.cos(np.radians(15))
OVERLAPPING_SHARE = 0.8
"""Of the slice thickness. Slices nearer than this overlap."""


def spacing_flags(stack: Stack, grid: Grid) -> Iterator[Flag]:
    if missing := set(range(grid.shape[2])) - set(grid.slice_indices):
        yield Flag("missing_slice", f"The stack lacks slice {_listed(missing)}; its neighbours stand in for it.")
    offsets = stack.positions_mm - np.array(grid.slice_indices) * stack.distance_mm
    if np.ptp(offsets) > UNEVEN_SHARE * stack.distance_mm:
        yield Flag("uneven_slices", "The slices are unevenly spaced; the volumes allow for it, but the mask cannot.")


def choice_flags(stack: Stack, others: Sequence[Stack], cines: Sequence[CineImages]) -> Iterator[Flag]:
    """The stack may be the wrong one, a mixture of two, or incomplete."""
    rivals = [stack.replaced, *(other.cines for other in others if other.rank[:2] == stack.rank[:2])]
    if _interleaves_two(stack):
        yield Flag("several_stacks", "Two overlapping stacks were read as one; give the series of one on their own.")
    elif any(len(rival) > len(stack.cines) / 2 for rival in rivals):
        yield Flag(
            "several_stacks",
            f"The study has several stacks. Series {_series(stack.cines)} was used; to use another, give it alone.",
        )
    if np.abs(stack.normal).max() > UNANGLED_COSINE:
        yield Flag("unangled_stack", "The stack is axial, coronal or sagittal, which a short axis hardly ever is.")
    if beyond := [cine for cine in cines if _continues(cine, stack)]:
        yield Flag(
            "slice_left_out",
            f"Series {_series(beyond)} continues the stack at another angle or with another sequence; it was left out.",
        )


def frame_flags(stack: Stack, grid: Grid, readable: Container[Image]) -> Iterator[Flag]:
    for number, cine in zip(grid.slice_indices, stack.cines, strict=True):
        whole = {slot for slot, image in zip(cine.slots, cine.images, strict=True) if image in readable}
        if lost := set(range(cine.phases)) - whole:
            yield Flag(
                "missing_frame",
                f"Phase {_listed(lost)} of slice {number} is missing or its file is damaged; it was interpolated.",
            )


def damage_flag(lost: Sequence[CineImages]) -> Flag:
    return Flag(
        "damaged_slice", f"A slice of series {_series(lost)} was left out: most of its images are damaged or missing."
    )


def _interleaves_two(stack: Stack) -> bool:
    """The slices overlap, and their order of acquisition zigzags between two sweeps."""
    order = sorted(range(len(stack.cines)), key=lambda index: stack.cines[index].acquired)
    late = np.argsort(order) >= len(order) / 2
    overlap = stack.distance_mm < OVERLAPPING_SHARE * (stack.cines[0].images[0].thickness_mm or 0)
    return overlap and (late[1:] != late[:-1]).mean() > 0.5


def _continues(cine: CineImages, stack: Stack) -> bool:
    if cine.spoiled != stack.cines[0].spoiled or abs(cine.plane.normal @ stack.normal) < NEARLY_PARALLEL_COSINE:
        return False
    position = cine.plane.to_patient(cine.plane.extent_mm / 2) @ stack.normal
    beyond = max(stack.positions_mm[0] - position, position - stack.positions_mm[-1])
    return bool(0.5 < beyond / stack.distance_mm < 1.5)


def _series(cines: Iterable[CineImages]) -> str:
    return _listed({cine.images[0].series_number or 0 for cine in cines})


def _listed(numbers: Iterable[int]) -> str:
    return ", ".join(map(str, sorted(numbers)))
