"""Which value of a mask marks which structure. Data sets differ, so the anatomy is checked against the claim."""

import re
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lvbundle.errors import InputError
from lvbundle.io.label_order import IN_PLANE, OUR_ORDER, anatomical_order
from lvbundle.study import CAVITY, MYOCARDIUM, RIGHT_VENTRICLE

STRUCTURES = {"cavity": CAVITY, "myocardium": MYOCARDIUM, "rv": RIGHT_VENTRICLE}
EXAMPLE = "cavity=3,myocardium=2,rv=1"
MOST_HOLLOW = 0.25
"""The holes in a cavity, as a share of it. Papillary muscles are smaller, and the inside of a wall is larger."""


@dataclass(frozen=True)
class LabelValues:
    option: str
    """Where the user states them."""
    labels: dict[int, int]
    """Our label for each value."""
    stated: bool

    @classmethod
    def of(cls, text: str | None, option: str) -> "LabelValues":
        """From text such as `cavity=1+4,myocardium=2,ignore=3`. Without any, the values are our own."""
        if text is None:
            return cls(option, {label: label for label in STRUCTURES.values()}, stated=False)
        words = str(text).casefold().replace(" ", "").split(",")
        parts = [re.fullmatch(r"(\w+)=([1-9]\d*(?:\+[1-9]\d*)*)", word) for word in words]
        meanings = {**STRUCTURES, "ignore": 0}
        pairs = [(int(value), meanings.get(part[1])) for part in parts if part for value in part[2].split("+")]
        labels = {value: label for value, label in pairs if label is not None}
        if not all(parts) or len(labels) < len(pairs) or CAVITY not in labels.values():
            raise InputError(f"{option} is {text!r}; write it like {EXAMPLE}, with a cavity and each value once.")
        return cls(option, labels, stated=True)

    def translate(self, values: np.ndarray, name: str) -> np.ndarray:
        """A mask [x, y, slice, phase] in our labels."""
        # In the order in which a file's voxels are held, and only the few that are marked.
        marked = values.transpose(2, 3, 0, 1) != 0
        found = values.transpose(2, 3, 0, 1)[marked]
        ours = np.zeros(len(found), np.uint8)
        for value in np.unique(found).tolist():
            if abs(value - round(value)) > 1e-3:
                raise InputError(f"{name} holds fractions such as {value:.3g}; give a map of whole labels.")
            if round(value) not in self.labels:
                raise self._error(name, f"holds the value {round(value)}, which marks no known structure")
            ours[found == value] = self.labels[round(value)]
        labels = np.zeros(values.shape, np.uint8, order="F")
        labels.transpose(2, 3, 0, 1)[marked] = ours
        images = labels.T[labels.T.any(axis=(2, 3))]
        if len(images) and (fault := self._fault(images)):
            raise self._error(name, fault)
        return labels

    def _error(self, name: str, fault: str) -> InputError:
        return InputError(f"{name} {fault}; state its values, as in {self.option} {EXAMPLE}.")

    def _fault(self, images: np.ndarray) -> str | None:
        """Of labels [image, y, x]."""
        order = anatomical_order(images)
        if order is not None:
            return None if order == OUR_ORDER else "has another order of labels, as the wall is not round the cavity"
        if self.stated:
            return None  # What follows could also be a poor mask.
        if CAVITY not in images:
            return "has no cavity with the value 1"
        if MYOCARDIUM in images:
            return "has no wall of value 2 round the value 1"
        if RIGHT_VENTRICLE in images:
            return "has no myocardium to show which ventricle is which"
        hollow = ndimage.binary_fill_holes(images, IN_PLANE).sum() > (1 + MOST_HOLLOW) * np.count_nonzero(images)
        return "marks a ring with the value 1, not a cavity" if hollow else None
