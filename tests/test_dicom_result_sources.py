"""The DICOM results of awkward sources, and of corrected cases."""

import copy
import logging
import shutil
import subprocess
import sys
import warnings
from dataclasses import replace

import dicom_readback as back
import matplotlib
import numpy as np
import pytest
from dicom_forms import enhanced, save, set_pixels
from dicom_readback import Export
from exports import a_uid_per_file, as_nifti, as_series, in_slice, mirror, move, read, stack, transpose
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset
from pydicom.tag import Tag
from pydicom.uid import ImplicitVRLittleEndian

from lvbundle import InputError
from lvbundle.editing import Correction, corrected
from lvbundle.export import check_exportable, with_sources
from lvbundle.export.patient import patient_and_study
from lvbundle.io.case_files import write_case
from lvbundle.io.stored_case import read_case
from lvbundle.measure import measure
from lvbundle.phantom.render import render
from lvbundle.raster import label_map
from lvbundle.result import Choices, Phases, Quality
from lvbundle.study import Flag, Plane, Subject

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")


@pytest.fixture(scope="module")
def outlined(phantom, result):
    """From a folder of the phantom's images to a result with its true contours, which needs no network."""

    def outline(folder):
        study = read(folder)
        contours = phantom.true_contours(study).rounded()
        measures, phases = measure(study, contours)
        found = {"left_ventricle": measures, "phases": phases, "quality": Quality.of(study.flags)}
        return replace(result, study=study, contours=contours, landmarks=None, mitral_plane=None, **found)

    return outline


def turned(images, phantom, index):
    """That slice, scanned with its own matrix and spacing, and turned in its plane."""
    before, turn = phantom.short_axis_planes[index], np.radians(30)
    axes = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]) @ before.axes
    plane = Plane(before.to_patient(before.extent_mm / 2) - [90, 70] @ axes, axes, (1.5, 1.3), (121, 109))
    for image, frame in zip(in_slice(images, index), render(phantom, plane, seed=0), strict=True):
        set_pixels(image, frame.T)
        image.ImagePositionPatient, image.PixelSpacing = plane.origin_mm.round(5).tolist(), [1.3, 1.5]
        image.ImageOrientationPatient = axes.ravel().round(8).tolist()


@pytest.fixture(scope="module")
def ragged(originals, phantom, outlined, tmp_path_factory):
    """A series per slice. Slices 2 to 5 are off the grid, 6 and 2 lack their ED frame, and 7 is missing."""
    images, folder = copy.deepcopy(stack(originals)), tmp_path_factory.mktemp("ragged")
    turned(images, phantom, 4)
    for mirrored, transposed, shifted in zip(*(in_slice(images, index) for index in (2, 3, 5)), strict=True):
        mirror(mirrored)
        transpose(transposed)
        set_pixels(shifted, np.roll(shifted.pixel_array, 7, axis=1))
        move(shifted, -7 * phantom.pixel_mm[0] * phantom.short_axis_planes[5].axes[0])
    slices = [as_series(in_slice(images, index), index + 1)[index in (2, 6) :] for index in range(phantom.slices)]
    del slices[7]
    return Export.of(outlined(save([image for each in slices for image in each], folder / "in")), folder / "dicom")


def test_slices_off_the_grid_get_the_mask_on_their_own_pixels(ragged):
    assert [seg.NumberOfFrames for seg in ragged.all("seg_ed")] == [18, 2, 2, 2, 2]
    for stem, phase in ragged.ends.items():
        back.assert_seg_is_the_mask_on_its_sources(ragged, stem, phase)
        back.assert_contours_enclose_the_mask(ragged, stem, phase, most_wrong=0.01)  # The turned one is resampled.


def test_the_cavity_covers_the_bright_blood_of_each_source(ragged):
    frames = [frame for seg in ragged.all("seg_es") for frame in back.seg_frames(seg) if frame[2].sum() > 150]
    medians = {label: [] for label in (1, 2)}
    for label, _, pixels, reference in frames:
        medians[label].append(np.median(ragged.source_frame(reference)[1][pixels]))
    assert min(medians[1]) > 2 * np.median(medians[2])


def test_an_interpolated_frame_refers_to_no_image(ragged):
    frames = [frame for seg in ragged.all("seg_ed") for frame in back.seg_frames(seg)]
    assert [pixels.any() for _, _, pixels, reference in frames if reference is None] == [True] * 4


def test_a_ragged_stack_gives_valid_objects(ragged, tmp_path):
    for part in range(2, 6):
        back.assert_dcmqi_reads_the_mask(ragged, f"es_part{part}", ragged.ends["es"], tmp_path)
    assert back.dciodvfy_errors(ragged) == []
    groups = back.dcmqi_report(ragged, tmp_path)
    assert back.numbers(groups["LV cavity, ED phase 0"]) == {"8821-1": (ragged.result.left_ventricle.edv_ml, "ml")}
    assert len(back.statements(groups["Quality and method"], "111052")) == len(ragged.result.quality.flags) == 3


def test_every_phase_of_an_enhanced_file_with_a_gap_and_an_odd_matrix(images, outlined, tmp_path):
    images = [image for index in range(14) if index != 7 for image in in_slice(images, index)][::-1]
    for image in images:
        set_pixels(image, image.pixel_array[:-1, :-1])  # Its frames of single bits do not end on a byte.
    export = Export.of(outlined(save([enhanced(images)], tmp_path / "in")), tmp_path / "dicom", every_phase=True)
    stems = {phase: f"phase{phase:02}" for phase in range(10)} | {phase: stem for stem, phase in export.ends.items()}
    assert len({seg.SeriesInstanceUID for seg in export.all("seg")}) == 10
    for phase, stem in stems.items():
        back.assert_seg_is_the_mask_on_its_sources(export, stem, phase)
    back.assert_contours_enclose_the_mask(export, "ed", 0)
    back.assert_dcmqi_reads_the_mask(export, "ed", 0, tmp_path)
    assert back.dciodvfy_errors(export) == []


def test_files_without_a_preamble_that_each_have_their_own_uids(images, outlined, tmp_path):
    images = a_uid_per_file(stack(images))
    (tmp_path / "in").mkdir()
    for number, image in enumerate(images):
        del image.file_meta
        image.save_as(tmp_path / "in" / str(number), implicit_vr=True)
    export = Export.of(outlined(tmp_path / "in"), tmp_path / "dicom")
    for image in export.sources.values():
        image.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    assert {each.StudyInstanceUID for each in export.all()} == {images[0].StudyInstanceUID}
    assert {each.get("FrameOfReferenceUID") for each in export.all()} == {images[0].FrameOfReferenceUID, None}
    for stem, phase in export.ends.items():
        back.assert_seg_is_the_mask_on_its_sources(export, stem, phase)
    assert back.dciodvfy_errors(export) == []


def test_without_uids_two_exports_share_a_new_study_and_nothing_else(images, outlined, tmp_path, caplog):
    for image in images:
        del image.StudyInstanceUID, image.FrameOfReferenceUID, image.SeriesInstanceUID
    result = outlined(save(stack(images), tmp_path / "in"))
    exports = [Export.of(result, tmp_path / name) for name in "ab"]
    objects = [each for export in exports for each in export.all()]
    assert len({each.StudyInstanceUID for each in objects}) == 1
    assert len({each.get("FrameOfReferenceUID") for each in objects} - {None}) == 1
    assert len({uid for each in objects for uid in (each.SeriesInstanceUID, each.SOPInstanceUID)}) == 2 * len(objects)
    assert "no study UID" in caplog.text
    assert back.dciodvfy_errors(exports[0]) == []


@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        ("ISO_IR 192", "Zoë^$x_1$ <b>"),
        ("ISO_IR 144", "Иванов^Пётр"),
        (["", "ISO 2022 IR 87"], "Yamamoto^Taro=山本^太郎"),  # One of its bytes is a backslash.
        (None, "Müller^Jörg"),
    ],
)
def test_the_patient_is_copied_and_reaches_no_log(character_set, name, images, outlined, tmp_path, caplog):
    facts = {"PatientName": name, "PatientID": "id-4711", "PatientBirthDate": "1961.02.03", "AccessionNumber": "A7"}
    for image in images:
        image.update(facts | ({"SpecificCharacterSet": character_set} if character_set else {}))
    result = outlined(save(stack(images)[20:90], tmp_path / "in"))
    caplog.clear()
    with caplog.at_level(logging.INFO), warnings.catch_warnings(action="error"):
        export = Export.of(result, tmp_path / "dicom")
    assert not any(secret in caplog.text for secret in (name[:3], "4711", "1961", images[0].StudyInstanceUID))
    source = next(iter(export.sources.values()))
    for each in export.all():
        assert each.get_item("PatientName").value == source.get_item("PatientName").value
        assert [each.get(keyword) for keyword in facts] == [name, "id-4711", "19610203", "A7"]
    assert f"Patient: {name.split('=')[0].replace('^', ' ')} ID: id-4711 Born: 1961-02-03" in " ".join(
        export.page_text().split()
    )
    # dciodvfy takes that byte for a second name, in the source as well.
    assert [each for each in back.dciodvfy_errors(export) if "本" not in name or "Multiplicity" not in each] == []


@pytest.mark.parametrize(
    ("keyword", "given", "written"),
    [
        *(("StudyDate", given, "20120304") for given in ("20120304", "2012.03.04", "2012-03-04")),
        *(("StudyDate", given, "") for given in ("20120000", "00010101", "20120230", "03/04/2012", "anonymous")),
        ("StudyTime", "08:30:59.25", "083059.25"),
        ("StudyTime", "256000", ""),
        ("PatientSex", "female", "F"),
        ("PatientSex", "U", ""),
        ("PatientAge", "7Y", "007Y"),
        ("PatientAge", "70", None),
        ("PatientWeight", "70,5", None),
        ("SpecificCharacterSet", "ISO IR 192", "ISO_IR 192"),
        ("SpecificCharacterSet", "KLINGON", "ISO_IR 100"),
    ],
)
def test_malformed_values_are_mended_or_dropped(keyword, given, written):
    header = Dataset()
    header[keyword] = RawDataElement(Tag(keyword), dictionary_VR(keyword), len(given), given.encode(), 0, False, True)
    assert patient_and_study(header).get(keyword) == written


def test_a_corrected_case_follows_its_mask_and_says_so(result, clean, tmp_path):
    write_case(result, "case", tmp_path)
    stored, mask, ed = read_case(tmp_path).result, label_map(clean, result.contours), result.phases.ed
    x, y = np.argwhere(mask[:, :, 5, ed] == 1).mean(axis=0).astype(int)
    mask[x - 2 : x + 2, y - 3 : y + 1, 5, ed] = 2  # A papillary muscle, which is a hole in the cavity.
    mask[3:6, 4:9, 5, ed], mask[:, :, 8, ed] = 1, 0
    changed = np.zeros((*mask.shape[2:], 2), bool)
    changed[[5, 8], ed] = True
    edited, mask = corrected(stored, Correction(mask, changed, Choices()))
    export = Export.of(with_sources(edited, clean, "case"), tmp_path / "dicom", mask)

    back.assert_seg_is_the_mask_on_its_sources(export, "ed", ed)
    back.assert_contours_enclose_the_mask(export, "ed", ed)
    assert all("edited" in each.SeriesDescription for each in export.all())
    assert export["seg_ed"].SegmentSequence[0].SegmentAlgorithmType == "SEMIAUTOMATIC"
    assert export["rtstruct_ed"].StructureSetROISequence[0].ROIGenerationAlgorithm == "SEMIAUTOMATIC"
    groups = back.dcmqi_report(export, tmp_path)
    assert back.numbers(groups[f"LV cavity, ED phase {ed}"])["8821-1"][0] == edited.left_ventricle.edv_ml
    assert edited.left_ventricle.edv_ml < result.left_ventricle.edv_ml - 5
    assert back.statements(groups["Quality and method"], "ORIGIN") == ["EDITED"]
    assert f"corrected slice 5, 8 in phase {ed}" in export.page_text()
    assert back.dciodvfy_errors(export) == []


def test_a_stored_case_takes_its_own_study_only(ragged, clean, tmp_path):
    study = ragged.result.study
    write_case(ragged.result, "case", tmp_path)
    stored = read_case(tmp_path).result
    assert with_sources(stored, study, "case").study.container == study.container
    cines = list(study.short_axis)
    cines[4] = replace(cines[4], frames=cines[4].frames[::-1])
    for other in (clean, replace(study, short_axis=tuple(cines))):
        with pytest.raises(InputError, match="not hold the images that case was analysed on"):
            with_sources(stored, other, "case")


def test_a_crowded_page_keeps_users_text_as_text(result, tmp_path):
    flags = tuple(Flag("missing_frame", f"Flag {number} of many × 2.") for number in range(40))
    study = replace(result.study, subject=Subject(height_m=1.8, weight_kg=80))
    with matplotlib.rc_context({"text.usetex": True}):
        crowded = replace(result, quality=Quality.of(flags), study=study)
        export = Export.of(crowded, tmp_path / "dicom", name="$\\frac{a$ (b) %")
    text, groups = export.page_text(), back.dcmqi_report(export, tmp_path)
    assert "Case: $\\frac{a$ (b) %" in text
    assert "lists all 40 flags" in text
    assert back.statements(groups["Quality and method"], "111052")[-1] == "missing_frame: Flag 39 of many x 2."
    assert back.numbers(groups["Indexed to body size"])["8277-6"] == (2.0, "m2")


def test_a_result_without_ed_and_es_has_its_first_phase(result, tmp_path):
    measures, phases = measure(result.study, result.contours, phases=Phases(0, 0))
    export = Export.of(replace(result, left_ventricle=measures, phases=phases), tmp_path / "dicom")
    assert sorted(path.stem for path in export.folder.iterdir()) == ["pdf", "rtstruct_phase00", "seg_phase00", "sr"]
    assert back.dciodvfy_errors(export) == []


def test_an_image_file_is_refused(clean, tmp_path):
    as_nifti(clean).to_filename(tmp_path / "heart.nii")
    check_exportable(clean, "study")
    with pytest.raises(InputError, match="heart has no DICOM study"):
        check_exportable(read(tmp_path / "heart.nii"), "heart")


@pytest.mark.parametrize("replaced", [False, True])
def test_a_source_that_has_changed_is_refused(replaced, result, tmp_path):
    folder = shutil.copytree(result.study.container, tmp_path / "in")
    (folder / "IM0").unlink()
    if replaced:
        shutil.copy(folder / "IM1", folder / "IM0")
    moved = replace(result, study=replace(result.study, container=folder))
    with pytest.raises(InputError, match="have changed since they were read"):
        Export.of(moved, tmp_path / "dicom")


def test_the_check_imports_nothing_heavy():
    code = "import sys, lvbundle.export; sys.exit(bool({'highdicom', 'matplotlib', 'torch'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
