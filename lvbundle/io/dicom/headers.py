"""How the headers of a cohort stay out of memory: packed during the search, and read again for each study."""

import hashlib
import pickle
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from lvbundle.errors import InputError
from lvbundle.io.dicom.cines import group_by
from lvbundle.io.dicom.images import Image, read_images
from lvbundle.io.dicom.stream import quiet_pydicom
from lvbundle.io.files import opened

UNPACKED_IMAGES = 5_000
"""More than most single studies have."""


class Shelf:
    """Images by patient, all but the latest of them packed."""

    def __init__(self) -> None:
        self._packed: dict[tuple[str, str], list[bytes]] = defaultdict(list)
        self._latest: list[Image] = []

    def add(self, images: Sequence[Image]) -> None:
        if len(self._latest) >= UNPACKED_IMAGES:
            self._pack_latest()
        self._latest += images

    def extend(self, later: "Shelf") -> None:
        if later._packed:
            self._pack_latest()
        for patient, parts in later._packed.items():
            self._packed[patient] += parts
        self.add(later._latest)

    def _pack_latest(self) -> None:
        for part in group_by(self._latest, lambda image: image.patient):
            self._packed[part[0].patient].append(_pack(part))
        self._latest = []

    def patients(self) -> Iterator["Patient"]:
        latest = {part[0].patient: part for part in group_by(self._latest, lambda image: image.patient)}
        for patient in self._packed | latest:
            yield Patient(self._packed.get(patient, []), latest.get(patient, []))


class Patient:
    """An anonymiser may have made one patient of a whole cohort, so the images are unpacked a part at a time."""

    def __init__(self, packed: list[bytes], latest: list[Image]) -> None:
        self._packed, self._latest = packed, latest

    def __iter__(self) -> Iterator[Image]:
        for part in self._parts():
            yield from part

    def by_study_uid(self) -> Iterator[list[Image]]:
        """In the order of their first images, each as soon as it is whole."""
        last_part = {image.study_uid: index for index, part in enumerate(self._parts()) for image in part}
        waiting: dict[str, list[Image]] = defaultdict(list)
        for index, part in enumerate(self._parts()):
            for image in part:
                waiting[image.study_uid].append(image)
            yield from map(waiting.pop, list(takewhile(lambda uid: last_part[uid] <= index, waiting)))  # noqa: B023

    def _parts(self) -> Iterator[list[Image]]:
        yield from map(_unpack, self._packed)
        yield self._latest


class Recent:
    """The headers of the study that a search found last, so that a single study's are read only once."""

    held: tuple[bytes, Sequence[Image]] = (b"", ())

    def __getstate__(self) -> None:
        """They name the patient, so they go to no other process."""


class Headers:
    """Those of one study."""

    def __init__(self, container: Path, images: Sequence[Image], recent: Recent) -> None:
        self._container, self._recent, self._digest = container, recent, _digest(images)
        self._files = _pack(list(dict.fromkeys(image.file for image in images)))
        recent.held = (self._digest, images)

    def read(self, name: str) -> Sequence[Image]:
        digest, images = self._recent.held
        if digest != self._digest:
            with opened(self._container) as open_file:
                images, _ = read_images(_unpack(self._files), open_file)
            if _digest(images) != self._digest:  # Hours may have passed, and the files may now be of two studies.
                raise InputError(f"Files of {name} have changed or gone since the run began; repeat the command.")
        return images


def _digest(images: Sequence[Image]) -> bytes:
    """Of what made them one study."""
    facts = [(each.file, each.patient, each.visit, each.study_uid, each.instance_uid, each.place) for each in images]
    return hashlib.sha256(ascii(facts).encode()).digest()


def _pack(value: object) -> bytes:
    return zlib.compress(pickle.dumps(value), level=1)


def _unpack(packed: bytes) -> Any:
    with quiet_pydicom():  # It checks each UID anew.
        return pickle.loads(zlib.decompress(packed))
