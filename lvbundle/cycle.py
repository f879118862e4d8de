"""Whether a cine's last frame leads back into its first."""

import numpy as np

from lvbundle.study import Study

LEAST_PHASES = 8
"""Fewer in an image file are snapshots, such as ED and ES, and say nothing of each other."""
OPEN_STEP = 1.3
"""The change from the last frame to the first, over the largest between any others. In ACDC's cines it is
under 1.1 or over 1.5."""


def images_close_the_cycle(study: Study) -> bool:
    if study.phases < LEAST_PHASES and study.container is None:  # DICOM is read only if it is a cine.
        return True
    steps = np.sum([_changes(cine.frames[:, ::2, ::2]) for cine in study.short_axis], axis=0)
    return bool(steps[-1] <= OPEN_STEP * steps[:-1].max())


def _changes(frames: np.ndarray) -> np.ndarray:
    """From each frame to the next, and from the last to the first."""
    changes = np.diff(np.concatenate([frames, frames[:1]]), axis=0)
    return np.abs(changes, out=changes).mean(axis=(1, 2))
