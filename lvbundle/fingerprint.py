"""A hash of plain data, to tell whether a result was made from the same study and settings."""

import hashlib
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import PurePath

import nibabel as nib
import numpy as np


def fingerprint(*values: object) -> str:
    """Of dataclasses, arrays, sequences and scalars. Paths do not count, so a study may be moved."""
    digest = hashlib.sha256()
    for part in _parts(values):
        digest.update(part)
    return digest.hexdigest()


def _parts(value: object) -> Iterator[bytes | memoryview]:
    if is_dataclass(value):
        yield from _parts([getattr(value, field.name) for field in fields(value)])
    elif isinstance(value, dict):
        yield from _parts(list(value.items()))
    elif isinstance(value, tuple | list):
        yield f"{len(value)}[".encode()
        for item in value:
            yield from _parts(item)
    elif isinstance(value, np.ndarray):
        yield from (f"{value.dtype}{value.shape}".encode(), np.ascontiguousarray(value).ravel().view(np.uint8).data)
    elif isinstance(value, nib.Nifti1Header):
        yield value.binaryblock
    elif not isinstance(value, PurePath):
        yield f"{value!r},".encode()
