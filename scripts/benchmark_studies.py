"""The synthetic studies that `benchmark.py` times."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
from dicom_forms import compress, enhanced, save
from pydicom import uid
from pydicom.dataset import Dataset

from lvbundle.phantom import Phantom, datasets

FIELD_MM = 358.4


def images(slices: int = 12, phases: int = 25, size: int = 256, long_axes: bool = False) -> Iterator[Dataset]:
    phantom = Phantom(
        slices=slices,
        phases=phases,
        shape=(size, size),
        pixel_mm=(FIELD_MM / size, FIELD_MM / size),
        slice_distance_mm=120 / slices,
        long_axes=Phantom.long_axes if long_axes else (),
    )
    return datasets(phantom)


def one_volume(folder: Path) -> Path:
    stack = np.stack([image.pixel_array.T for image in images(phases=1)], axis=-1)
    nib.save(nib.Nifti1Image(stack, np.diag([1.4, 1.4, 10, 1])), path := folder.with_suffix(".nii.gz"))
    return path


def compressed(syntax: uid.UID, folder: Path) -> Path:
    return save((compress(image, syntax) for image in images()), folder)


def cohort(folder: Path, studies: int) -> Path:
    """The usual study, of as many patients."""
    usual = list(images())
    for study in range(studies):
        for image in usual:
            image.PatientID = str(study)
        save(usual, folder / str(study))
    return folder


USUAL = "12 × 25"
STUDIES: dict[str, Callable[[Path], Path]] = {
    USUAL: lambda folder: save(images(), folder),
    "with long axes": lambda folder: save(images(long_axes=True), folder),
    "one volume": one_volume,
    "6 × 25, long axes": lambda folder: save(images(slices=6, long_axes=True), folder),
    "20 × 50 at 512": lambda folder: save(images(20, 50, 512), folder),
    "zip": lambda folder: Path(shutil.make_archive(str(folder), "zip", save(images(), folder))),
    "enhanced": lambda folder: save([enhanced(list(images()))], folder),
    "RLE": partial(compressed, uid.RLELossless),
    "JPEG lossless": partial(compressed, uid.JPEGLosslessSV1),
    "JPEG 2000": partial(compressed, uid.JPEG2000Lossless),
}
"""Each writes itself at a path, and returns the input."""


def write(name: str, folder: Path) -> Path:
    return STUDIES[name](folder)
