"""Files hold an image row by row, and a `Cine` holds it column by column."""

import numpy as np

STRIP_ROWS = 32


def copy_transposed(source: np.ndarray, target: np.ndarray) -> None:
    """From [..., y, x] to [..., x, y]. In strips, as rows of 256 or 512 pixels evict each other from the cache."""
    for start in range(0, source.shape[-2], STRIP_ROWS):
        rows = slice(start, start + STRIP_ROWS)
        target[..., rows] = source[..., rows, :].swapaxes(-1, -2)
