"""Which number means what in a mask, told from the anatomy: only the left ventricle's cavity is ringed."""

from itertools import permutations

import numpy as np
from scipy.ndimage import binary_dilation, find_objects

from lvbundle.study import CAVITY, MYOCARDIUM, RIGHT_VENTRICLE

Order = tuple[int, ...]
"""A mask's numbers for the cavity, the myocardium and the right ventricle."""
OUR_ORDER: Order = (CAVITY, MYOCARDIUM, RIGHT_VENTRICLE)
LEAST_RINGED = 0.7
"""The share of a cavity's rim that is myocardium. No other label has much over half of its rim in another."""
IN_PLANE = np.array([[[0, 1, 0], [1, 1, 1], [0, 1, 0]]])


def anatomical_order(labels: np.ndarray) -> Order | None:
    """Of a stack [slice, x, y]; None if no label rings another."""
    if not labels.any():
        return None
    x, y = find_objects((labels > 0).any(axis=0).astype(np.uint8))[0]
    regions = {label: np.pad(labels[:, x, y] == label, [(0, 0), (1, 1), (1, 1)]) for label in OUR_ORDER}
    rims = {label: binary_dilation(region, IN_PLANE) & ~region for label, region in regions.items()}

    def ringed(order: Order) -> float:
        rim, wall = rims[order[0]], regions[order[1]]
        walled = wall.any(axis=(1, 2))  # The myocardium may be drawn in some slices only.
        return int(np.count_nonzero(rim & wall)) / max(int(np.count_nonzero(rim[walled])), 1)

    best = max(permutations(OUR_ORDER), key=ringed)
    return best if ringed(best) >= LEAST_RINGED else None


def in_our_order(labels: np.ndarray, order: Order) -> np.ndarray:
    return np.select([labels == value for value in order], OUR_ORDER).astype(np.uint8)
