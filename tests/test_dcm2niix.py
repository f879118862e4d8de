"""dcm2niix as a second opinion on every voxel's value, place and phase."""

import shutil
import subprocess
import zipfile

import nibabel as nib
import numpy as np
import pytest
from dicom_forms import enhanced, group, save
from exports import read, stack
from pydicom import Dataset
from sources import *  # noqa: F403
from sources import PHASES

from lvbundle.raster import image_stack

pytestmark = pytest.mark.skipif(not shutil.which("dcm2niix"), reason="dcm2niix is not installed")


def assert_dcm2niix_agrees(folder, out):
    out.mkdir()
    command = ["dcm2niix", "-g", "i", "-b", "n", "-m", "y", "-p", "n", "-f", "cine", "-o", out, folder]
    subprocess.run(command, check=True, capture_output=True)
    # Of a Philips cine it writes a file for each phase, named after its trigger time.
    files = sorted(out.glob("*.nii"), key=lambda file: float(file.stem.partition("_t")[2] or 0))
    theirs = nib.concat_images(files) if len(files) > 1 else nib.load(files[0])
    study = read(folder)
    to_theirs = np.linalg.inv(theirs.affine) @ study.grid.affine
    voxels = np.indices(study.grid.shape).reshape(3, -1)
    places = to_theirs[:3, :3] @ voxels + to_theirs[:3, 3:]
    assert np.abs(places - places.round()).max() < 0.02
    assert places.round().min() == 0
    np.testing.assert_array_equal(theirs.get_fdata()[*places.round().astype(int)], image_stack(study)[*voxels])

    again = read(files[0])
    assert (again.phases * len(files), again.slice_distance_mm) == (
        study.phases,
        pytest.approx(study.slice_distance_mm, abs=0.01),
    )
    assert again.heart_rate_bpm is None  # Its time step is the repetition time.


@pytest.fixture
def cine(images):
    """dcm2niix's rules for Siemens expect a series per slice and private tags, which the rewritten study lacks."""
    for image in images:
        image.Manufacturer, image.AcquisitionNumber, image.RepetitionTime = "", 1, 90
    return stack(images)


def test_classic_files(cine, tmp_path):
    assert_dcm2niix_agrees(save(cine, tmp_path / "dicom"), tmp_path / "out")


def test_an_enhanced_file(cine, clean, tmp_path):
    # dcm2niix needs a vendor's dimensions, the slice distance in the header, and one rescale for all frames.
    file = enhanced(cine)
    file.Manufacturer, file.SpacingBetweenSlices = "Philips", round(clean.slice_distance_mm, 4)
    dimensions = ("StackID", "InStackPositionNumber", "TemporalPositionIndex")
    file.DimensionIndexSequence = [Dataset() for _ in dimensions]
    for item, keyword in zip(file.DimensionIndexSequence, dimensions, strict=True):
        item.DimensionIndexPointer = keyword
    for number, frame in enumerate(file.PerFrameFunctionalGroupsSequence):
        indices = [1, number // PHASES + 1, number % PHASES + 1]
        tags = dict(zip(dimensions[1:], indices[1:], strict=True))
        frame.update(group(FrameContentSequence={**tags, "DimensionIndexValues": indices}))
        frame.PixelValueTransformationSequence[0].update({"RescaleSlope": 2, "RescaleIntercept": 5})
    assert_dcm2niix_agrees(save([file], tmp_path / "dicom"), tmp_path / "out")


def test_a_whole_study_as_it_was_exported(data, tmp_path):
    with zipfile.ZipFile(data / "studies" / "SCD0000101.zip") as archive:
        archive.extractall(tmp_path / "dicom")
    assert_dcm2niix_agrees(tmp_path / "dicom", tmp_path / "out")
