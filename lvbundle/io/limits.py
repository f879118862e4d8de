"""Limits on input, far above any real study, checked before the memory is spent."""

from lvbundle.errors import InputError

MAX_PIXELS = 1_000_000_000
MAX_FILES = 200_000
MAX_UNPACKED_BYTES = 20 * 2**30


def check_pixel_count(pixels: int, name: str) -> None:
    if pixels > MAX_PIXELS:
        raise InputError(f"{name} has {pixels:,} pixels, over the limit of {MAX_PIXELS:,}; give the cines alone.")
