import random
import shutil
import zipfile

import numpy as np
import pytest
from dicom_forms import compress, enhanced, save, set_pixels
from exports import (
    a_uid_per_file,
    as_series,
    assert_same_stack,
    codes,
    in_slice,
    mirror,
    move,
    read,
    stack,
    transpose,
    without,
)
from forms import FORMS, enhanced_slices, enhanced_stack
from pydicom import dcmread
from pydicom.fileset import FileSet
from pydicom.pixels import pixel_array
from pydicom.uid import EnhancedSRStorage, ImplicitVRLittleEndian, RLELossless, SecondaryCaptureImageStorage
from sources import *  # noqa: F403
from sources import IN_STACK, PHASES, SLICES

from lvbundle import Cases, InputError
from lvbundle.io import limits
from lvbundle.io.files import opened
from lvbundle.phantom import Phantom, datasets
from lvbundle.raster import image_stack


@pytest.mark.parametrize("export", FORMS)
def test_an_export_reads_as_the_clean_study(export, images, clean, tmp_path):
    exported = export(images)
    random.Random(1).shuffle(exported)
    long_axes = len(clean.long_axis) * any(image.SeriesNumber == 2 for image in exported)
    study = read(save(exported, tmp_path))
    assert_same_stack(study, clean)
    assert study.flags == ()
    assert len(study.long_axis) >= long_axes


def test_inputs_are_left_as_they_were(clean_folder):
    before = {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in clean_folder.iterdir()}
    read(clean_folder)
    assert {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in clean_folder.iterdir()} == before


def test_a_zip_with_clutter_reads_as_its_folder(clean_folder, clean, tmp_path):
    folder = shutil.copytree(clean_folder, tmp_path / "study")
    shutil.copytree(clean_folder, folder / "__MACOSX")
    (folder / "notes.txt").write_text("DICM")
    assert_same_stack(read(shutil.make_archive(tmp_path / "study", "zip", folder)), clean)


def test_reports_screenshots_and_a_dicomdir_are_passed_over(images, clean, tmp_path):
    screenshot, report = as_series(images[:2], 99, StudyInstanceUID="1.2.3")
    screenshot.SOPClassUID, report.SOPClassUID, report.Modality = SecondaryCaptureImageStorage, EnhancedSRStorage, "SR"
    screenshot.set_pixel_data(np.zeros((8, 8, 3), np.uint8), "RGB", 8)
    del screenshot.ImagePositionPatient, report[0x00200032:]
    directory = FileSet()
    directory.write(save([*images, screenshot, report], tmp_path))
    (tmp_path / ".DS_Store").write_bytes(bytes(200))
    assert (tmp_path / "DICOMDIR").exists()
    assert_same_stack(read(tmp_path), clean)


def test_malformed_dates_and_uids_are_read_in_silence(images, clean, tmp_path, recwarn, caplog):
    for image in images:
        image.StudyDate, image.AcquisitionTime, image.StudyInstanceUID = "19990101", "120000.0", "1.2.3456"
    for file in save(images, tmp_path).iterdir():
        content = file.read_bytes().replace(b"19990101", b"1/1/1999").replace(b"120000.0", b"12:00:00")
        file.write_bytes(content.replace(b"1.2.3456", b"anon.007"))
    assert_same_stack(read(tmp_path), clean)
    assert (recwarn.list, caplog.text) == ([], "")


@pytest.mark.parametrize("name", ["a study, 2", "cœur é", "20240101"])
def test_any_folder_name_names_its_case(name, clean_folder, clean, tmp_path):
    (case,) = Cases(shutil.copytree(clean_folder, tmp_path / name))
    assert case.name == name
    assert_same_stack(case.read(), clean)


@pytest.mark.parametrize("change", [mirror, transpose])
def test_images_that_are_all_flipped_or_transposed_keep_their_place(change, images, clean, tmp_path):
    for image in images:
        change(image)
    for found, true in zip(read(save(images, tmp_path)).short_axis, clean.short_axis, strict=True):
        x, y = (
            found.plane.to_plane(true.plane.to_patient(np.multiply((9, 20), true.plane.pixel_mm)))
            / found.plane.pixel_mm
        )
        np.testing.assert_array_equal(found.frames[:, round(x), round(y)], true.frames[:, 9, 20])


def test_a_slice_with_another_matrix_keeps_its_place(images, clean, tmp_path):
    for image in in_slice(images, 4):
        move(image, np.array(image.ImageOrientationPatient[:3], float) * image.PixelSpacing[1] * 8)
        set_pixels(image, image.pixel_array[:-6, 8:])
    found = image_stack(read(save(images, tmp_path)))
    np.testing.assert_allclose(found[8:, :-6], image_stack(clean)[8:, :-6], atol=0.5)


def at_twice_the_phases(cine):
    """Each image, and a copy halfway to the next."""
    between = as_series(cine, cine[0].SeriesNumber, SeriesInstanceUID=cine[0].SeriesInstanceUID)
    for image in between:
        image.TriggerTime = round(image.TriggerTime + cine[1].TriggerTime / 2, 3)
    for image in cine + between:
        image.CardiacNumberOfImages = 2 * PHASES
    return between


def test_cines_with_more_phases_are_resampled_in_time(images, clean, tmp_path):
    study = read(
        save(images + at_twice_the_phases(images[-PHASES:]) + at_twice_the_phases(in_slice(images, 2)), tmp_path)
    )
    assert_same_stack(study, clean)
    np.testing.assert_array_equal(study.long_axis[-1].frames, clean.long_axis[-1].frames)
    assert study.phase_times_ms == pytest.approx(clean.phase_times_ms, abs=0.02)


def test_files_without_a_preamble_are_read(images, clean, tmp_path):
    for number, image in enumerate(images):
        del image.file_meta
        image.save_as(tmp_path / str(number), implicit_vr=ImplicitVRLittleEndian.is_implicit_VR)
    assert_same_stack(read(tmp_path), clean)


def test_cines_with_fewer_phases_are_resampled_in_time(images, clean, tmp_path):
    between = [image for index in range(1, SLICES) for image in at_twice_the_phases(in_slice(images, index))]
    study = read(save(images + between, tmp_path))
    for found, true in ((study.short_axis[0], clean.short_axis[0]), (study.long_axis[0], clean.long_axis[0])):
        np.testing.assert_array_equal(found.frames[::2], true.frames)
        np.testing.assert_allclose(found.frames[-1], (true.frames[-1] + true.frames[0]) / 2, atol=0.01)
        assert [source is None for source in found.sources] == [False, True] * PHASES


def test_a_missing_slice_is_flagged_and_left_empty(images, tmp_path):
    study = read(save(without(images, in_slice(images, 2)), tmp_path))
    assert codes(study) == ["missing_slice"]
    assert image_stack(study).any(axis=(0, 1, 3)).tolist() == [index != 2 for index in range(SLICES)]


@pytest.mark.parametrize("phase", [0, 4, PHASES - 1])
def test_a_missing_frame_is_flagged_and_the_others_keep_their_phase(phase, images, clean, tmp_path):
    study = read(save(without(images, [in_slice(images, 3)[phase]]), tmp_path))
    assert f"Phase {phase} of slice 3" in study.flags[0].message
    found, true = (np.delete(each.short_axis[3].frames, phase, axis=0) for each in (study, clean))
    np.testing.assert_allclose(found, true, atol=0.01)
    assert [source is None for source in study.short_axis[3].sources] == [each == phase for each in range(PHASES)]


@pytest.mark.parametrize("lost", [slice(0, 3), slice(5, PHASES)])
def test_frames_lost_at_either_end_are_flagged(lost, images, clean, tmp_path):
    study = read(save(without(images, in_slice(images, 3)[lost]), tmp_path))
    assert codes(study) == ["missing_frame"]
    np.testing.assert_allclose(study.short_axis[3].frames[4], clean.short_axis[3].frames[4], atol=0.01)


def test_an_axial_stack_is_flagged(tmp_path):
    phantom = Phantom(phases=5, shape=(32, 32), towards_apex=(0.01, 0, -1), long_axes=())
    assert codes(read(save(datasets(phantom), tmp_path))) == ["unangled_stack"]


def test_an_end_slice_of_another_sequence_is_not_dropped_in_silence(images, tmp_path):
    for image in in_slice(images, 0):
        image.SequenceName = "other"
    assert codes(read(save(images, tmp_path))) == ["slice_left_out"]


def test_an_anonymous_stack_in_two_folders_is_one_study(images, clean, tmp_path):
    save(a_uid_per_file(images)[: 3 * PHASES], tmp_path / "basal")
    save(images[3 * PHASES :], tmp_path / "apical")
    assert_same_stack(read(tmp_path), clean)


@pytest.mark.parametrize("name", ["IM33", "IM60"], ids=["stack", "long axis"])
def test_a_truncated_file_is_flagged(name, images, tmp_path):
    file = save(images, tmp_path) / name
    file.write_bytes(file.read_bytes()[:5000])
    assert codes(read(tmp_path)) == ["missing_frame"]


@pytest.mark.parametrize("kept_bytes", [0, 140, 400, 900])
def test_a_file_cut_within_its_header_is_flagged(kept_bytes, images, tmp_path):
    file = save(images, tmp_path) / "IM33"
    file.write_bytes(file.read_bytes()[:kept_bytes])
    assert codes(read(tmp_path)) == ["missing_frame"]


@pytest.mark.parametrize(("index", "expected"), [(0, ["damaged_slice"]), (2, ["missing_slice", "damaged_slice"])])
def test_a_truncated_file_that_holds_a_whole_slice_is_flagged(index, expected, images, tmp_path):
    file = save(enhanced_slices(images), tmp_path) / f"IM{index}"
    file.write_bytes(file.read_bytes()[:20_000])
    study = read(tmp_path)
    assert (codes(study), len(study.short_axis)) == (expected, SLICES - 1)


@pytest.mark.parametrize("kept_bytes", [200, 1500])
def test_an_end_slices_file_cut_within_its_header_is_flagged(kept_bytes, images, tmp_path):
    file = save(enhanced_slices(images), tmp_path) / "IM0"
    file.write_bytes(file.read_bytes()[:kept_bytes])
    assert codes(read(tmp_path)) == ["damaged_file"]


@pytest.mark.parametrize("syntax", [None, RLELossless])
@pytest.mark.parametrize(
    ("kept", "code"), [(0.99, "missing_frame"), (0.87, "damaged_slice"), (0.5, None), (0.002, None)]
)
def test_a_truncated_file_that_holds_the_stack_gives_what_is_left(kept, code, syntax, images, clean, tmp_path):
    file = save([compress(each, syntax) if syntax else each for each in enhanced_stack(images)], tmp_path) / "IM0"
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    if code is None:
        with pytest.raises(InputError, match="damaged"):
            read(tmp_path)
    else:
        study = read(tmp_path)
        assert codes(study) == [code]
        np.testing.assert_array_equal(image_stack(study)[:, :, :5], image_stack(clean)[:, :, :5])


def test_a_frame_that_fails_its_zips_checksum_is_not_used(images, tmp_path):
    with zipfile.ZipFile(tmp_path / "study.zip", "w") as archive:
        for file in save(enhanced_slices(images), tmp_path / "study").iterdir():
            archive.write(file, file.name)
    content, pixels = (tmp_path / "study.zip").read_bytes(), images[0].PixelData
    (tmp_path / "study.zip").write_bytes(content.replace(pixels, pixels[::-1]))
    assert codes(read(tmp_path / "study.zip")) == ["damaged_slice"]


def test_each_frame_can_be_traced_to_its_source_image(images, tmp_path):
    save([enhanced(stack(images)[::-1]), *images[IN_STACK:]], tmp_path / "study")
    study = read(shutil.make_archive(tmp_path / "study", "zip", tmp_path / "study"))
    with opened(study.container) as open_file:
        for cine in (study.short_axis[1], study.long_axis[1]):
            source = cine.sources[3]
            image = dcmread(open_file(source.file))
            assert image.SOPInstanceUID == source.instance_uid
            assert np.ptp(pixel_array(image, index=source.frame_number - 1).T - cine.frames[3]) == 0


def test_prospective_gating_is_not_periodic(images, tmp_path):
    for image in images:
        image.NominalInterval = 1150
    assert not read(save(images, tmp_path)).periodic


def test_a_still_stack_is_no_cine(images, tmp_path):
    with pytest.raises(InputError, match="no short-axis cine"):
        read(save(images[::PHASES], tmp_path))


@pytest.mark.parametrize(("spacing", "message"), [(None, "spacing"), ([0.001, 0.001], "pixel spacing of 0.001")])
def test_absent_or_absurd_spacing_is_refused(spacing, message, images, tmp_path):
    for image in images:
        image.PixelSpacing = spacing
    with pytest.raises(InputError, match=message):
        read(save(images, tmp_path))


@pytest.mark.parametrize(
    ("limit", "zipped"),
    [("cases.MAX_FOLDER_FILES", False), ("files.MAX_FILES", True), ("files.MAX_UNPACKED_BYTES", True)],
)
def test_too_many_files_or_bytes_are_refused(limit, zipped, clean_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(f"lvbundle.io.{limit}", 50)
    with pytest.raises(InputError, match=r"over .* files"):
        read(shutil.make_archive(tmp_path / "study", "zip", clean_folder) if zipped else clean_folder)


def test_too_many_pixels_are_refused(clean_folder, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PIXELS", 1000)
    with pytest.raises(InputError, match="over the limit"):
        read(clean_folder)
