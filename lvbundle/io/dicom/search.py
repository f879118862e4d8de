"""The DICOM studies among a container's files. Any file may belong to any study, so every header is read."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath

from lvbundle.errors import InputError
from lvbundle.io.dicom.grouping import split_studies
from lvbundle.io.dicom.headers import Headers, Shelf
from lvbundle.io.dicom.images import Image, read_images
from lvbundle.io.files import opened
from lvbundle.io.searching import Search

FILES_A_PART = 500
FIRST_FILES, IMAGES_AT_ONCE = 8, 500
"""A file may hold a thousand frames, so the first few show how many files to read at once."""


@dataclass(frozen=True)
class Found:
    """A study's headers, or else why some files that should have been a study are none."""

    first_file: str
    folder: PurePosixPath
    """The innermost that holds all of its files."""
    headers: Headers | Exception
    faults: Sequence[str] = ()
    """What is wrong with each file in its folder whose header could not be read."""

    @classmethod
    def of(cls, files: Sequence[str], headers: Headers | Exception) -> "Found":
        folders = {posixpath.dirname(file.lstrip("/")) for file in files}
        return cls(min(files), PurePosixPath(posixpath.commonpath(list(folders))), headers)


def find_studies(container: Path, names: Sequence[str], search: Search) -> list[Found]:
    def found(images: list[Image]) -> Found:
        return Found.of(_files(images), Headers(container, images, search.recent))

    shelf, unread = Shelf(), dict[str, str]()
    parts = [names[start : start + FILES_A_PART] for start in range(0, len(names), FILES_A_PART)]
    for more, more_unread in search.each(partial(_read, container), parts):
        shelf.extend(more)
        unread |= more_unread

    studies: list[Found] = []
    failures = []
    for patient in shelf.patients():
        try:
            # A DICOMDIR, a report or a screenshot with tags of its own is no study.
            studies += [found(each) for each in split_studies(patient.by_study_uid()) if any(i.plane for i in each)]
        except Exception as error:  # The other patients go on.
            failures.append(Found.of(_files(patient), error))
    if not (studies or failures or unread) and (images := [each for patient in shelf.patients() for each in patient]):
        studies = [found(images)]

    faults: dict[PurePosixPath, list[str]] = {study.folder: [] for study in studies}
    strays = defaultdict(list)
    for file, fault in unread.items():
        path = PurePosixPath(file.lstrip("/"))
        if nearest := next((folder for folder in path.parents if folder in faults), None):
            faults[nearest].append(fault)
        else:
            strays[path.parent.parts[:1]].append(file)
    for files in strays.values():
        failures.append(Found.of(files, InputError(f"A DICOM file is {unread[files[0]]}; export the study again.")))
    return [replace(study, faults=faults[study.folder]) for study in studies] + failures


def _read(container: Path, names: Sequence[str], search: Search) -> tuple[Shelf, dict[str, str]]:
    shelf, unread = Shelf(), dict[str, str]()
    remaining, count = iter(names), FIRST_FILES
    with opened(container) as open_file:
        while some := list(islice(remaining, count)):
            images, faults = read_images(some, open_file)
            count = max(IMAGES_AT_ONCE * len(some) // max(len(images), len(some)), 1)
            shelf.add(images)
            unread |= faults
    search.done()
    return shelf, unread


def _files(images: Iterable[Image]) -> list[str]:
    return [image.file for image in images]
