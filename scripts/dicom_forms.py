"""DICOM images in the forms that scanners store them in, for benchmarks and tests."""

import copy
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import gdcm
import numpy as np
from pydicom import dcmread, dcmwrite
from pydicom.dataset import Dataset
from pydicom.uid import UID, EnhancedMRImageStorage, JPEGLSTransferSyntaxes, JPEGTransferSyntaxes


def save(images: Iterable[Dataset], folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images):
        dcmwrite(folder / f"IM{number}", image, enforce_file_format=True)
    return folder


def set_pixels(image: Dataset, pixels: np.ndarray, interpretation: str = "MONOCHROME2") -> None:
    image.set_pixel_data(np.ascontiguousarray(pixels), interpretation, 16, generate_instance_uid=False)


def group(**sequences: Any) -> Dataset:
    result = Dataset()
    for name, tags in sequences.items():
        item = Dataset()
        item.update(tags)
        setattr(result, name, [item])
    return result


def enhanced(images: Sequence[Dataset]) -> Dataset:
    """One multi-frame object, each frame with a rescale of its own."""
    first, frames = images[0], copy.deepcopy(images[0])
    frames.SOPClassUID = EnhancedMRImageStorage
    frames.SharedFunctionalGroupsSequence = [
        group(
            PlaneOrientationSequence={"ImageOrientationPatient": first.ImageOrientationPatient},
            PixelMeasuresSequence={"PixelSpacing": first.PixelSpacing},
        )
    ]
    frames.PerFrameFunctionalGroupsSequence = [
        group(
            PlanePositionSequence={"ImagePositionPatient": image.ImagePositionPatient},
            CardiacSynchronizationSequence={
                "NominalCardiacTriggerDelayTime": float(image.TriggerTime),
                "RRIntervalTimeNominal": float(image.NominalInterval),
            },
            PixelValueTransformationSequence={"RescaleSlope": 1, "RescaleIntercept": -number},
        )
        for number, image in enumerate(images)
    ]
    for keyword in (
        "ImagePositionPatient",
        "ImageOrientationPatient",
        "PixelSpacing",
        "TriggerTime",
        "NominalInterval",
    ):
        delattr(frames, keyword)
    set_pixels(frames, np.stack([image.pixel_array + number for number, image in enumerate(images)]))
    return frames


def compress(image: Dataset, syntax: UID) -> Dataset:
    """pydicom cannot write JPEG or JPEG-LS here, so GDCM encodes those frames."""
    if syntax not in JPEGTransferSyntaxes + JPEGLSTransferSyntaxes:
        image.compress(syntax, generate_instance_uid=False)
        return image
    with tempfile.TemporaryDirectory() as folder:
        path = str(save([image], Path(folder)) / "IM0")
        reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
        reader.SetFileName(path)
        assert reader.Read()
        change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.GetTSType(str(syntax))))
        change.SetInput(reader.GetImage())
        assert change.Change()
        writer.SetFileName(path)
        writer.SetFile(reader.GetFile())
        writer.SetImage(change.GetOutput())
        assert writer.Write()
        image["PixelData"] = dcmread(path)["PixelData"]
    image.file_meta.TransferSyntaxUID = syntax
    return image
