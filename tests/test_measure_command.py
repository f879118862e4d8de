"""`lvbundle measure`: a reader's corrections give the numbers, and are never lost."""

import csv
import json
import shutil
import subprocess
import sys
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

from lvbundle.cli import main
from lvbundle.editing import Correction, corrected
from lvbundle.io.case_files import checksums, write_case
from lvbundle.io.output_folder import OutputFolder
from lvbundle.io.summary import Row, write_summary
from lvbundle.raster import label_map
from lvbundle.result import Choices, Quality
from lvbundle.study import Flag

ED, ES = 0, 4


@pytest.fixture(scope="module")
def written(result, tmp_path_factory):
    output = OutputFolder(tmp_path_factory.mktemp("out"))
    with output.new_case("study", "identity", "fingerprint") as folder:
        row = Row.of(write_case(result, "study", folder))
    write_summary(output, [row, Row("other", "failed", message="It is empty.")])
    return output.path


@pytest.fixture
def case(written, tmp_path):
    return shutil.copytree(written, tmp_path / "out") / "study"


def measure(case, *options):
    try:
        return main(["measure", str(case), *map(str, options)])
    except SystemExit as stop:
        return stop.code


def results(case):
    return json.loads((case / "results.json").read_text())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def labels(case):
    return np.asarray(nib.load(case / "segmentation.nii.gz").dataobj)


def save(case, mask):
    nib.save(nib.Nifti1Image(mask, nib.load(case / "image.nii.gz").affine), case / "segmentation.nii.gz")


def ml(region):
    return region.sum() * 1.8 * 2.0 * 8 / 1000


def test_an_unedited_case_comes_back_unchanged_even_if_saved_again(case):
    assert measure(case.parent) == 0
    sitk.WriteImage(sitk.ReadImage(case / "segmentation.nii.gz", sitk.sitkUInt16), case / "segmentation.nii.gz")
    before = contents(case.parent)
    assert measure(case) == 0
    assert contents(case.parent) == before


def test_a_correction_of_any_shape_is_measured_and_marked(case):
    before, mask = results(case), labels(case)
    mask[::2, :, 5:8, ED][mask[::2, :, 5:8, ED] == 1] = 2  # Stripes, which no radius could outline.
    mask[:, :, 4, ES][mask[:, :, 4, ES] == 2] = 1
    save(case, mask)
    (case / "notes.txt").write_text("mine")
    theirs = (case / "segmentation.nii.gz").read_bytes()
    assert measure(case) == 0

    after = results(case)
    found, curve = after["left_ventricle"], before["left_ventricle"]["volume_curve_ml"]
    assert (found["edv_ml"], found["esv_ml"], found["mass_g"]) == pytest.approx(
        (ml(mask[..., ED] == 1), ml(mask[..., ES] == 1), 1.05 * ml(mask[..., ED] == 2)), rel=0.01
    )
    assert found["volume_curve_ml"][5:] == curve[5:]
    assert after["phases"] == before["phases"]
    assert after["edited"]
    assert after["edits"]["images"] == [[4, ES], [5, ED], [6, ED], [7, ED]]
    assert after["edits"]["automatic"] == before["left_ventricle"]
    assert ((case / "segmentation.nii.gz").read_bytes(), (case / "notes.txt").read_text()) == (theirs, "mine")
    with (case.parent / "summary.csv").open() as file:
        rows = [(row["case"], row["edited"], row["edv_ml"]) for row in csv.DictReader(file)]
    assert rows == [("study", "True", str(found["edv_ml"])), ("other", "False", "")]

    once = contents(case.parent)
    assert measure(case) == 0
    assert contents(case.parent) == once


def test_a_phase_exported_edited_and_cropped_as_slicer_does_goes_back_in_its_place(case, tmp_path):
    assert measure(case, "--export", tmp_path / "edit") == 0
    mask = sitk.ReadImage(tmp_path / "edit" / "study_es_mask.nii")
    mask[:, :, 5] = 0
    sitk.WriteImage(sitk.DICOMOrient(mask[9:-5, 7:-4, 1:], "RAS"), tmp_path / "es.seg.nrrd")
    expected = labels(case)
    expected[:, :, 5, ES] = 0
    assert measure(case, "--es-mask", tmp_path / "es.seg.nrrd") == 0
    np.testing.assert_array_equal(labels(case), expected)
    assert results(case)["left_ventricle"]["esv_ml"] == pytest.approx(ml(expected[..., ES] == 1), rel=0.01)


def test_a_readers_phases_and_basal_slices_are_used_recorded_and_remembered(case):
    assert measure(case, "--ed", 9, "--es", 5) == 0
    assert measure(case, "--basal-slice", 3, "--es-basal-slice", 4) == 0
    after, mask = results(case), labels(case)
    assert after["edits"]["choices"] == {"ed": 9, "es": 5, "basal_slice": 3, "es_basal_slice": 4}
    assert [np.flatnonzero((mask[..., phase] == 1).any(axis=(0, 1)))[0] for phase in (9, 5)] == [3, 4]
    found = after["left_ventricle"]
    assert [found["edv_ml"], found["esv_ml"]] == [found["volume_curve_ml"][phase] for phase in (9, 5)]
    assert found["volume_curve_ml"] == pytest.approx([ml(mask[..., phase] == 1) for phase in range(10)], rel=0.015)


def test_a_mask_of_another_phase_is_refused(case, tmp_path, capsys):
    assert measure(case, "--export", tmp_path / "edit", "--ed", 8) == 0
    assert measure(case, "--ed-mask", tmp_path / "edit" / "study_ed_mask.nii") == 1
    assert "made from phase 8, not 0" in capsys.readouterr().err


def test_a_basal_slice_moves_with_a_later_choice_of_phase(case):
    assert measure(case, "--basal-slice", 1) == measure(case, "--ed", 2) == 0
    assert json.loads((case / "contours.json").read_text())["slices"][1]["share"][2] == 1
    assert not case.with_name("study.kept-1").exists()


def test_dicom_results_never_outlive_a_correction(case, clean_folder):
    assert measure(case, "--dicom", clean_folder) == 0
    assert (results(case)["edited"], (case / "dicom" / "sr.dcm").exists()) == (False, True)
    assert measure(case, "--es", 5) == 0
    assert not (case / "dicom").exists()
    assert not case.with_name("study.kept-1").exists()


def test_a_slice_that_had_no_contour_of_its_own_is_counted_with_a_flag(case):
    assert measure(case, "--basal-slice", 0, "--es-basal-slice", 0) == 0
    assert "estimated_contour" in [flag["code"] for flag in results(case)["quality"]["flags"]]


@pytest.mark.parametrize(
    ("where", "choices", "cleared"),
    [
        (np.s_[:, :, 5, ED], {}, {"ragged_contour"}),
        (np.s_[:, :, 5, 0:5:ES], {}, {"ragged_contour", "doubtful_slice"}),
        (np.s_[:, :, :, ED], {}, {"ragged_contour", "methods_disagree"}),
        (np.s_[::40, :, 5, ED], {}, set()),  # A slip.
        (np.s_[:, :, 6, ED], {}, set()),
        (np.s_[:, :, 5, ED], {"ed": 9}, set()),
    ],
)
def test_a_flag_on_the_methods_contour_goes_only_once_that_is_redrawn(where, choices, cleared, result):
    flags = [Flag(code, "", 5, ED) for code in ("ragged_contour", "methods_disagree", "noisy_images")]
    flagged = replace(result, quality=Quality.of((*flags, Flag("doubtful_slice", "", 5))))
    drawn = label_map(result.study, result.contours)
    mask = drawn.copy("F")
    mask[where] = np.roll(drawn, 3, axis=1)[where]
    changed = checksums(mask) != checksums(drawn)
    assert changed[..., 0].any()
    after = corrected(flagged, Correction(mask, changed, Choices(**{"ed": ED, **choices})))[0]
    assert {flag.code for flag in flagged.quality.flags} - {flag.code for flag in after.quality.flags} == cleared


def test_measuring_imports_no_network_and_no_plotting(case):
    script = "import sys; from lvbundle.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script, "measure", case, "--es", "5"], text=True)
    assert results(case)["phases"]["es"] == 5
    assert {"torch", "monai", "matplotlib", "highdicom", "SimpleITK"}.isdisjoint(printed.split())


def test_a_drawing_is_kept_when_a_later_choice_or_analysis_replaces_it(case, result):
    mask = labels(case)
    mask[:, :, 2][mask[:, :, 2] == 2] = 1
    save(case, mask)
    assert measure(case) == measure(case, "--basal-slice", 3) == 0
    np.testing.assert_array_equal(labels(case.with_name("study.kept-1")), mask)
    with OutputFolder(case.parent).new_case("study", "identity") as folder:
        write_case(result, "study", folder)
    assert results(case.with_name("study.kept-2"))["edits"]["choices"]["basal_slice"] == 3


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda mask: mask[..., 0], [], "has 1 phases"),
        (lambda mask: mask * (np.arange(10) < 9).astype(np.uint8), [], "no cavity in phase 9"),
        (lambda mask: np.array([0, 3, 2, 1], np.uint8)[mask], [], "another order of labels"),
        (lambda mask: mask[::2], [], "another grid"),
        (lambda mask: mask, ["--ed", 10], "no phase 10"),
        (lambda mask: mask, ["--ed", ES, "--es", ED], "no larger at ED"),
        (lambda mask: mask, ["--basal-slice", 11], "not in the basal half"),
    ],
)
def test_what_cannot_be_measured_gets_a_line_and_changes_nothing(spoil, options, message, case, capsys):
    save(case, spoil(labels(case)))
    before = contents(case.parent)
    assert measure(case, *options) == 1
    assert message in capsys.readouterr().err
    assert contents(case.parent) == before


def test_a_case_as_the_first_release_stored_it_is_measured(result, tmp_path, capsys):
    plain = replace(result, contours=replace(result.contours, right_radii_mm=None, cut_sides=None), mitral_plane=None)
    case = tmp_path / "study"
    case.mkdir()
    stored, old = write_case(plain, "study", case), ("format_version", "case", "source", "left_ventricle", "phases")
    contours = json.loads((case / "contours.json").read_text())
    later = ("shape", "right_ventricle_mm", "cut_side")
    slices = [{key: value for key, value in each.items() if key not in later} for each in contours["slices"]]
    (case / "contours.json").write_text(json.dumps({"format_version": 1, "slice_distance_mm": 8, "slices": slices}))
    old += ("quality", "series", "landmarks", "provenance")
    (case / "results.json").write_text(json.dumps({key: stored[key] for key in old}))
    mask = labels(case)
    mask[:, :, 6, ED] = 0
    save(case, mask)
    (case / "image.nii.gz").rename(tmp_path / "input.nii.gz")

    assert measure(case) == 1
    assert "--image" in capsys.readouterr().err
    assert measure(case, "--image", tmp_path / "input.nii.gz") == 0
    assert results(case)["left_ventricle"]["edv_ml"] == pytest.approx(ml(mask[..., ED] == 1), rel=0.01)


def test_a_case_that_outlasted_a_failed_run_gets_one_row(case):
    write_summary(OutputFolder(case.parent), [Row("study", "failed", message="The memory ran out.")])
    assert measure(case, "--height", 1.8) == 0
    with (case.parent / "summary.csv").open() as file:
        assert [(row["case"], row["height_m"]) for row in csv.DictReader(file)] == [("study", "1.8")]
