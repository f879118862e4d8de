"""What a header's one reading must get right: where the pixels lie, how they are stored, and silence in any thread."""

import logging
import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from dicom_forms import enhanced, save
from exports import as_series, codes, read
from pydicom import dcmwrite, uid
from pydicom.encaps import encapsulate_extended, generate_frames

from lvbundle.io.dicom.images import read_images
from lvbundle.io.dicom.pixels import read_pixels
from lvbundle.io.dicom.selection import select
from lvbundle.io.dicom.stream import quiet_pydicom
from lvbundle.io.files import opened
from lvbundle.phantom import Phantom, datasets
from lvbundle.roles import Roles


@pytest.fixture(scope="module")
def tiny():
    return list(datasets(Phantom(phases=5, slices=3, shape=(40, 70), pixel_mm=(4, 4), long_axes=())))


@pytest.fixture
def images(tiny):
    return as_series(tiny, 1)


def assert_frames_of(images, study):
    expected = np.stack([image.pixel_array.T for image in images])
    np.testing.assert_array_equal(np.concatenate([cine.frames for cine in study.short_axis]), expected)
    assert codes(study) == []


def headers_in(folder):
    with opened(folder) as open_file:
        return read_images([path.name for path in folder.iterdir()], open_file)[0]


@pytest.mark.parametrize(("signed", "value"), [(0, 0x0FFE), (1, -2)])
def test_bits_beyond_those_stored_are_ignored(signed, value, images, tmp_path):
    for image in images:
        image.PixelData = np.full((image.Rows, image.Columns), 0x5FFE, "<u2").tobytes()
        image.BitsStored, image.HighBit, image.PixelRepresentation = 12, 11, signed
    assert np.unique(read(save(images, tmp_path)).short_axis[1].frames).tolist() == [value]


@pytest.mark.parametrize("implicit", [False, True])
def test_files_that_misstate_whether_their_vrs_are_explicit_are_read(implicit, images, tmp_path):
    for number, image in enumerate(images):
        image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if implicit else uid.ImplicitVRLittleEndian
        image.preamble = bytes(128)
        dcmwrite(tmp_path / str(number), image, implicit_vr=implicit, little_endian=True, force_encoding=True)
    assert_frames_of(images, read(tmp_path))


def test_a_command_left_before_the_data_set_is_passed_over(images, tmp_path):
    command_field = bytes.fromhex("0000 0001 02000000 0100")
    for file in save(images, tmp_path).iterdir():
        content = file.read_bytes()
        end = 144 + int.from_bytes(content[140:144], "little")
        file.write_bytes(content[:end] + command_field + content[end:])
    assert_frames_of(images, read(tmp_path))


def test_the_same_bytes_are_other_text_in_another_character_set(images, tmp_path):
    first, second = images[:2]
    first.SpecificCharacterSet, first.SeriesDescription = "ISO_IR 100", "äö"
    second.SpecificCharacterSet, second.SeriesDescription = "ISO_IR 144", "äö".encode("latin-1").decode("cyrillic")
    found = {image.description for image in headers_in(save([first, second], tmp_path))}
    assert found == {first.SeriesDescription, second.SeriesDescription}


def test_an_extended_offset_table_leads_to_the_frames(images, tmp_path):
    file = enhanced(images)
    file.compress(uid.RLELossless)
    frames = list(generate_frames(file.PixelData, number_of_frames=len(images)))
    file.PixelData, file.ExtendedOffsetTable, file.ExtendedOffsetTableLengths = encapsulate_extended(frames)
    assert_frames_of(images, read(save([file], tmp_path)))


def test_a_file_rewritten_after_its_header_was_read_gives_no_shifted_pixels(images, tmp_path):
    found = pickle.loads(pickle.dumps(headers_in(save(images, tmp_path))))
    images[7].ImageComments = "This moves the pixels."
    _, whole = read_pixels(select(found, "study", Roles()).cines, save(images, tmp_path))
    assert [image.file for image in found if image not in whole] == ["IM7"]


def test_only_the_quiet_thread_is_silent_however_the_threads_interleave(caplog):
    def complain(text):
        warnings.warn(text, stacklevel=1)
        logging.getLogger("pydicom").warning(text)

    warn, reading = warnings.warn, ExitStack()
    with warnings.catch_warnings(record=True, action="always") as caught, ThreadPoolExecutor(1) as other:
        filters = list(warnings.filters)
        with warnings.catch_warnings(), quiet_pydicom():
            other.submit(reading.enter_context, quiet_pydicom()).result()
        other.submit(complain, "a patient's name").result()
        complain("the user's own")
        other.submit(reading.close).result()
        assert (warnings.filters, warnings.warn) == (filters, warn)
    assert [(str(each.message), each.filename) for each in caught] == [("the user's own", __file__)]
    assert caplog.messages == ["the user's own"]


def test_reading_imports_nothing_slow(images, tmp_path):
    script = "import sys, lvbundle; lvbundle.Cases(sys.argv[1])[0].read(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, save(images, tmp_path)], text=True).split()
    assert {"torch", "monai", "matplotlib", "SimpleITK", "highdicom"}.isdisjoint(modules)
