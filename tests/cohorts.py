"""A small cohort whose studies all differ, analysed once however many test modules import it."""

import time
from functools import cache

import nibabel as nib
import pytest
import test_commands
from dicom_forms import save
from exports import as_nifti

from lvbundle.phantom import Phantom, datasets

NAMES = [f"s{number}" for number in range(5)]
QUICK = ("--method", "regression")


def analyze(*arguments, out):
    return test_commands.analyze(*arguments, *QUICK, out=out)


@cache
def _cohort(clean, base):
    folder = base / "undisturbed" / "cohort"
    save(datasets(Phantom(phases=5, slices=5, shape=(64, 64), pixel_mm=(3, 3), long_axes=())), folder / NAMES[0])
    for phase, name in enumerate(NAMES[1:]):
        nib.save(as_nifti(clean).slicer[:, :, 5:9, phase], folder / f"{name}.nii")
    (folder / "torn.zip").write_text("not a zip")
    assert analyze(folder, out=folder.with_name("expected")) == 1
    return folder


@pytest.fixture(scope="session")
def cohort(clean, tmp_path_factory):
    """One of its studies fails. The results of an undisturbed run lie beside it."""
    return _cohort(clean, tmp_path_factory.getbasetemp())


def assert_as_undisturbed(out, cohort):
    expected = cohort.with_name("expected")
    for file in ("summary.csv", "index.html", *(f"{name}/contours.json" for name in NAMES)):
        assert (out / file).read_bytes() == (expected / file).read_bytes()
    assert sorted(path.name for path in out.iterdir()) == sorted(path.name for path in expected.iterdir())


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)
