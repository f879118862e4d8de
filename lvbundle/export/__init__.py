"""A result as DICOM objects in its source study. `docs/dicom.md` describes them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from lvbundle.errors import InputError
from lvbundle.export.stored import same_images
from lvbundle.io.dicom.stream import quiet_pydicom
from lvbundle.result import Result
from lvbundle.study import Study

__all__ = ["check_exportable", "export_dicom", "with_sources"]


def check_exportable(study: Study, name: str) -> None:
    """Reads nothing, so it can come before the analysis."""
    if study.container is None:
        raise InputError(f"{name} has no DICOM study for the results to join; give its DICOM.")


def export_dicom(result: Result, mask: np.ndarray, name: str, folder: Path, every_phase: bool = False) -> None:
    """Fills a folder that is new or empty. `mask` is [x, y, slice, phase], on the study's grid."""
    check_exportable(result.study, name)
    from lvbundle.export.objects import dicom_objects  # Only an export pays for highdicom and matplotlib.

    folder.mkdir(parents=True, exist_ok=True)
    with quiet_pydicom():
        for stem, dataset in dicom_objects(result, mask, name, every_phase):
            dataset.save_as(folder / f"{stem}.dcm", enforce_file_format=True, overwrite=False)


def with_sources(result: Result, study: Study, name: str) -> Result:
    """A stored case keeps nothing that leads to its DICOM files. This takes that from the study, read again."""
    check_exportable(study, name)
    if not same_images(result.study, study):
        raise InputError(f"The DICOM study does not hold the images that {name} was analysed on; give that study.")
    return replace(result, study=replace(result.study, short_axis=study.short_axis, container=study.container))
