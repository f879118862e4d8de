"""The phantom as classic MR DICOM: a series for the stack, and one for each long axis."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid

from lvbundle.phantom.model import Phantom
from lvbundle.phantom.render import render
from lvbundle.study import Plane


def datasets(phantom: Phantom) -> Iterator[Dataset]:
    """Every image, by series, then slice, then phase."""
    series = {"SAX": phantom.short_axis_planes, **{view: [plane] for view, plane in phantom.long_axis_planes.items()}}
    for number, (view, planes) in enumerate(series.items(), start=1):
        for index, plane in enumerate(planes):
            for phase, frame in enumerate(render(phantom, plane, seed=100 * number + index)):
                image = _image(phantom, plane, frame)
                image.SeriesNumber, image.SeriesDescription = number, f"synthetic cine {view}"
                image.SeriesInstanceUID = _uid(phantom, number)
                image.InstanceNumber = index * phantom.phases + phase + 1
                image.SOPInstanceUID = _uid(phantom, number, image.InstanceNumber)
                image.TriggerTime = round(phase * phantom.cycle_ms / phantom.phases, 3)
                yield image


def write_dicom(phantom: Phantom, path: Path) -> None:
    """Write the study as a zip."""
    with zipfile.ZipFile(path, "w") as archive:
        for image in datasets(phantom):
            encoded = io.BytesIO()
            image.save_as(encoded, enforce_file_format=True)
            name = f"series{image.SeriesNumber}/{image.InstanceNumber:04}.dcm"
            archive.writestr(zipfile.ZipInfo(name), encoded.getvalue())


def _uid(phantom: Phantom, *parts: object) -> str:
    return generate_uid(entropy_srcs=[repr((phantom, parts))])


def _image(phantom: Phantom, plane: Plane, frame: np.ndarray) -> Dataset:
    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    tags: dict[str, Any] = {
        "SOPClassUID": MRImageStorage,
        "Modality": "MR",
        "ImageType": ["ORIGINAL", "PRIMARY", "M"],
        "PatientName": "Synthetic^Phantom",
        "PatientID": "PHANTOM",
        "PatientPosition": "HFS",
        "StudyDescription": "Synthetic phantom",
        "StudyInstanceUID": _uid(phantom, "study"),
        "FrameOfReferenceUID": _uid(phantom, "frame of reference"),
        "ScanningSequence": "GR",
        "SequenceVariant": "SS",
        "MRAcquisitionType": "2D",
        "FlipAngle": 55,
        "NominalInterval": round(phantom.cycle_ms),
        "CardiacNumberOfImages": phantom.phases,
        "SliceThickness": phantom.slice_distance_mm,
        "PixelSpacing": list(plane.pixel_mm[::-1]),
        "ImagePositionPatient": plane.origin_mm.round(5).tolist(),
        "ImageOrientationPatient": plane.axes.ravel().round(8).tolist(),
    }
    for keyword, value in tags.items():
        setattr(image, keyword, value)
    image.set_pixel_data(np.ascontiguousarray(frame.T), "MONOCHROME2", 16, generate_instance_uid=False)
    return image
