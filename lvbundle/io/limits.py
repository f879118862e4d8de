"""Limits on input, far above any real study, checked before the memory is spent."""

from lvbundle.errors import InputError
from lvbundle.study import Study

MAX_PIXELS = 1_000_000_000
MAX_FILES = 200_000
"""In a zip."""
MAX_FOLDER_FILES = 2_000_000
"""A folder may hold a cohort. The names of all its files are in memory while it is searched."""
MAX_UNPACKED_BYTES = 20 * 2**30
MAX_INFLATED_BYTES = 512 * 2**20
"""For a file that can only be unpacked in one piece."""
MAX_HEADER_BYTES = 64 * 2**20
LEAST_SLICES = 3
PIXEL_MM = (0.2, 5.0)
SLICE_DISTANCE_MM = (0.5, 30.0)
FOV_MM = (20.0, 1000.0)
CYCLE_MS = (240.0, 3000.0)
"""A heartbeat of another length is a placeholder or a mistake."""


def check_pixel_count(pixels: int, name: str) -> None:
    if pixels > MAX_PIXELS:
        raise InputError(f"{name} has {pixels:,} pixels, over the limit of {MAX_PIXELS:,}; give the cines alone.")


def check_geometry(study: Study, name: str) -> None:
    if len(study.short_axis) < LEAST_SLICES:
        raise InputError(f"{name} has fewer than {LEAST_SLICES} slices; give the whole short-axis stack.")
    planes = [cine.plane for cine in study.short_axis]
    for what, sizes, (low, high) in (
        ("a pixel spacing", [size for plane in planes for size in plane.pixel_mm], PIXEL_MM),
        ("a slice distance", [study.slice_distance_mm], SLICE_DISTANCE_MM),
        ("a field of view", [size for plane in planes for size in plane.extent_mm], FOV_MM),
    ):
        for size in sizes:
            if not low <= size <= high:
                raise InputError(
                    f"{name} has {what} of {size:.3g} mm, outside {low:g} to {high:g}; correct its header."
                )
