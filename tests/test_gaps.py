"""Lost frames are noticed whichever timing tags an export has kept."""

import pickle

import numpy as np
import pytest
from dicom_forms import save
from exports import a_uid_per_file, as_series, codes, read

from lvbundle import InputError
from lvbundle.phantom import Phantom, datasets

SLICES, PHASES = 5, 12
RATE, COUNT = "HeartRate", "CardiacNumberOfImages"


@pytest.fixture(scope="module")
def source():
    phantom = Phantom(phases=PHASES, slices=SLICES, shape=(24, 24), pixel_mm=(4, 4), cycle_ms=600, long_axes=())
    return pickle.dumps(list(datasets(phantom)))


def cines(source, *tags):
    """By slice, with no RR interval and only these other tags."""
    images = pickle.loads(source)
    for image in images:
        image.HeartRate = 100
        for tag in {"NominalInterval", RATE, COUNT} - set(tags):
            delattr(image, tag)
    return [images[start : start + PHASES] for start in range(0, len(images), PHASES)]


def read_all(slices, folder):
    return read(save([image for cine in slices for image in cine], folder))


def test_the_start_of_a_heartbeat_is_refused_if_the_header_shows_how_much_is_lost(source, tmp_path):
    with pytest.raises(InputError, match="damaged or missing"):
        read_all([cine[:5] for cine in cines(source, RATE, COUNT)], tmp_path)


@pytest.mark.parametrize(
    ("tags", "kept", "step_ms"),
    [([RATE], slice(6), 50), ([COUNT], slice(6), 50), ([], slice(5), 40), ([], slice(4, 10), 50)],
    ids=["by the rate", "by the count", "too brief", "too late"],
)
def test_times_alone_show_that_a_cine_is_part_of_a_heartbeat(tags, kept, step_ms, source, tmp_path):
    slices = cines(source, *tags)[:3]
    for cine in slices:
        for phase, image in enumerate(cine):
            image.TriggerTime, image.PixelData = phase * step_ms, cine[0].PixelData
    assert not read_all([cine[kept] for cine in slices], tmp_path).periodic


@pytest.mark.parametrize(("kept", "periodic"), [(slice(6), False), (slice(None, None, 2), True)])
def test_images_alone_show_whether_a_few_phases_are_a_heartbeat(kept, periodic, source, tmp_path):
    assert read_all([cine[kept] for cine in cines(source)], tmp_path).periodic == periodic


@pytest.mark.parametrize(("tags", "kept"), [([COUNT], slice(10)), ([], slice(9)), ([], slice(2, None))])
def test_frames_lost_at_an_end_of_most_slices_are_not_stretched_over(tags, kept, source, tmp_path):
    slices = cines(source, *tags)
    study = read_all([cine[kept] for cine in slices[:3]] + slices[3:], tmp_path)
    assert codes(study) == ["missing_frame"] * 3
    np.testing.assert_array_equal(study.short_axis[0].frames[8], slices[0][8].pixel_array.T)


def test_a_slice_without_times_that_lacks_declared_frames_is_not_periodic(source, tmp_path):
    first, *others = slices = cines(source, COUNT)
    for image in (image for cine in slices for image in cine):
        del image.TriggerTime
    assert not read_all([first[:10], *others], tmp_path).periodic


@pytest.mark.parametrize("tags", [[RATE, COUNT], []])
def test_slices_with_fewer_phases_or_a_faster_heart_are_whole(tags, source, tmp_path):
    thinned, fast, *others = cines(source, *tags)
    for image in fast:
        image.TriggerTime *= 0.75
    study = read_all([thinned[1::2], fast, *others], tmp_path)
    assert (codes(study), study.periodic) == ([], True)


@pytest.mark.parametrize(
    ("tags", "kept", "export"),
    [
        ([], slice(1), list),
        ([], slice(4), lambda left: as_series(left, 2)),
        ([COUNT], slice(1), lambda left: as_series(left, 2)),
        ([COUNT], slice(-4, None), list),
    ],
)
def test_an_end_slice_with_a_few_frames_left_is_flagged(tags, kept, export, source, tmp_path):
    *others, last = cines(source, *tags)[1:]
    assert codes(read_all([*others, export(last[kept])], tmp_path)) == ["damaged_slice"]


def test_an_anonymous_end_slice_with_a_few_frames_left_is_flagged(source, tmp_path):
    first, *others = map(a_uid_per_file, cines(source, COUNT)[:4])
    assert codes(read_all([first[:3], *others], tmp_path)) == ["damaged_slice"]


def test_localisers_beyond_the_stack_are_no_damaged_slices(source, tmp_path):
    slices = cines(source, COUNT)
    stills = as_series([cine[0] for cine in slices], 2) + as_series(slices[0][:1], 3, CardiacNumberOfImages=1)
    assert codes(read_all([*slices[2:], stills], tmp_path)) == []
