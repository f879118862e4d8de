import copy
import os
from pathlib import Path

import pytest
import torch
from dicom_forms import save
from exports import read
from hypothesis import settings

from lvbundle import Pipeline
from lvbundle.phantom import Phantom, datasets

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=12, database=None)
settings.load_profile("quick")

if "PYTEST_XDIST_WORKER" in os.environ:  # Each worker has a core, for itself and for the commands that it starts.
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime, which checks the exports, would report to its makers.

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("LVBUNDLE_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"the real data sets are not in {folder}; set LVBUNDLE_DATA")
    return folder


@pytest.fixture(scope="session")
def phantom():
    return Phantom(phases=10, shape=(112, 96), pixel_mm=(1.8, 2.0))


@pytest.fixture(scope="session")
def originals(phantom):
    return list(datasets(phantom))


@pytest.fixture
def images(originals):
    """The phantom's DICOM data sets, free to change."""
    return copy.deepcopy(originals)


@pytest.fixture(scope="session")
def clean_folder(originals, tmp_path_factory):
    return save(originals, tmp_path_factory.mktemp("clean") / "study")


@pytest.fixture(scope="session")
def clean(clean_folder):
    return read(clean_folder)


@pytest.fixture(scope="session")
def pipeline():
    return Pipeline(device="cpu")


@pytest.fixture(scope="session")
def result(pipeline, clean):
    return pipeline(clean)
