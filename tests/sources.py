"""Fixtures that run a module's tests on a small phantom and on a real study cut down to the same layout.

Series 1 is the stack, slice by slice, and series 2 and 3 are long axes.
"""

import io
import pickle
import warnings
import zipfile

import pytest
from dicom_forms import save, set_pixels
from exports import as_series, read
from pydicom import dcmread

from lvbundle.phantom import Phantom, datasets

__all__ = ["clean", "clean_folder", "images", "source"]
SLICES, PHASES = 6, 8
IN_STACK = SLICES * PHASES


def small_phantom():
    sizes = {"slices": SLICES, "phases": PHASES, "shape": (64, 56), "pixel_mm": (3.2, 3.5), "slice_distance_mm": 14}
    return list(datasets(Phantom(**sizes, long_axes=("2CH", "4CH"))))


def small_real_study(data):
    """Every third phase and some of the pixels of a Siemens study, under its own headers."""
    images = []
    with zipfile.ZipFile(data / "studies" / "bivme.zip") as archive, warnings.catch_warnings(action="ignore"):
        for number, folders in enumerate([(11, 1, 2, 3, 4, 5), (8,), (6,)], start=1):
            series = []
            for folder in folders:
                cine = [
                    dcmread(io.BytesIO(archive.read(name))) for name in archive.namelist() if f"/Se{folder}/" in name
                ]
                series += sorted(cine, key=lambda image: image.TriggerTime)[: 3 * PHASES : 3]
            for index, image in enumerate(series):
                set_pixels(image, image.pixel_array[::2, ::3])
                image.PixelSpacing = [2 * image.PixelSpacing[0], 3 * image.PixelSpacing[1]]
                image.InstanceNumber, image.CardiacNumberOfImages = index + 1, PHASES
                for tag in [tag for tag, element in image.items() if tag.is_private or element.VR == "SQ"]:
                    del image[tag]
                image.buffer = None  # Each copy would take the whole file along.
            images += as_series(series, number)
    return images


@pytest.fixture(scope="module", params=["phantom", "real"])
def source(request, _built={}):  # noqa: B006  Each module imports a fixture of its own.
    if request.param not in _built:
        real = request.param == "real"
        _built[request.param] = pickle.dumps(
            small_real_study(request.getfixturevalue("data")) if real else small_phantom()
        )
    return _built[request.param]


@pytest.fixture
def images(source):
    return pickle.loads(source)


@pytest.fixture(scope="module")
def clean_folder(source, tmp_path_factory):
    return save(pickle.loads(source), tmp_path_factory.mktemp("clean") / "study")


@pytest.fixture(scope="module")
def clean(clean_folder):
    return read(clean_folder)
