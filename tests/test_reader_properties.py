"""However a study is ordered, split into series, posed or stored, each voxel keeps its place in the patient."""

import copy
import zipfile

import numpy as np
import pytest
from dicom_forms import compress, save
from exports import a_uid_per_file, as_series, assert_same_stack, codes, mirror, read, transpose
from hypothesis import given
from hypothesis import strategies as st
from pydicom import dcmread
from pydicom.uid import JPEGLosslessSV1
from scipy.spatial.transform import Rotation

from lvbundle.phantom import Phantom, datasets
from lvbundle.raster import image_stack
from lvbundle.study import RAS_TO_LPS

SLICES, PHASES = 5, 6
seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@pytest.fixture(scope="module")
def small():
    return list(datasets(Phantom(phases=PHASES, slices=SLICES, shape=(14, 12), pixel_mm=(4, 4.5), long_axes=("2CH",))))


@pytest.fixture(scope="module")
def reread(tmp_path_factory):
    return lambda images: read(save(images, tmp_path_factory.mktemp("export")))


@given(
    random=seeds, series=st.lists(st.integers(1, 6), min_size=SLICES + 1, max_size=SLICES + 1), anonymous=st.booleans()
)
def test_any_order_and_split_into_series_gives_the_same_study(small, reread, random, series, anonymous):
    images = [
        image
        for number in set(series)
        for image in as_series([each for index, each in enumerate(small) if series[index // PHASES] == number], number)
    ]
    for image, number in zip(images, random.permutation(len(images)), strict=True):
        image.InstanceNumber = int(number)
    random.shuffle(images)
    study, clean = reread(a_uid_per_file(images) if anonymous else images), reread(small)
    assert_same_stack(study, clean)
    np.testing.assert_array_equal(study.long_axis[0].frames, clean.long_axis[0].frames)
    assert study.flags == ()


@given(random=seeds, storage=st.lists(st.sampled_from([mirror, transpose]), max_size=3))
def test_any_pose_and_slice_direction_keeps_each_voxel_in_its_place(small, reread, random, storage):
    turn, shift_mm = Rotation.random(None, random).as_matrix(), random.uniform(-200, 200, 3)
    images = copy.deepcopy(small)
    for image in images:
        image.ImagePositionPatient = (turn @ np.array(image.ImagePositionPatient) + shift_mm).round(5).tolist()
        axes = np.reshape(image.ImageOrientationPatient, (2, 3))
        image.ImageOrientationPatient = (axes @ turn.T).round(8).ravel().tolist()
        for change in storage:
            change(image)
    study, clean = reread(images), reread(small)

    pose = np.vstack([np.column_stack([turn, shift_mm]), [0, 0, 0, 1]])
    to_study = np.linalg.inv(study.grid.affine) @ RAS_TO_LPS @ pose @ RAS_TO_LPS @ clean.grid.affine
    voxels = np.indices(clean.grid.shape).reshape(3, -1)
    moved = to_study[:3, :3] @ voxels + to_study[:3, 3:]
    np.testing.assert_allclose(moved, moved.round(), atol=1e-3)
    assert moved.round().min() == 0
    np.testing.assert_array_equal(image_stack(study)[*moved.round().astype(int)], image_stack(clean)[*voxels])
    assert len(study.long_axis) == 1


@pytest.mark.parametrize("name", ["bivme", "SCD0000101"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_real_study_shuffled_anonymised_and_compressed_is_the_same(name, data, reread):
    path = data / "studies" / f"{name}.zip"
    with zipfile.ZipFile(path) as archive:
        images = [dcmread(archive.open(member)) for member in archive.namelist() if member.lower().endswith(".dcm")]
    np.random.default_rng(0).shuffle(images)
    for image in images[::5]:
        compress(image, JPEGLosslessSV1)
    study, clean = reread(a_uid_per_file(images)), read(path)
    assert_same_stack(study, clean)
    assert (codes(study), len(study.long_axis)) == (codes(clean), len(clean.long_axis))
