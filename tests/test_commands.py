"""The bundle command, the CLI and the API, as users run them."""

import csv
import json
import shutil
import subprocess
import sys
from dataclasses import asdict

import nibabel as nib
import numpy as np
import pytest
import torch
from exports import as_nifti
from PIL import Image

import lvbundle
from lvbundle.cli import main
from lvbundle.networks.weights import read_weights
from lvbundle.options import BUNDLE_ROOT, SHIPPED_WEIGHTS


def bundle(*arguments, cwd):
    config = BUNDLE_ROOT / "configs" / "inference.json"
    command = [sys.executable, "-m", "monai.bundle", "run", "inference", "--config_file", config, *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def analyze(*inputs, out):
    try:
        return main(["analyze", *map(str, inputs), "-o", str(out)])
    except SystemExit as stop:
        return stop.code


def summary(out):
    with (out / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["case"]: row for row in csv.DictReader(file)}


def results(folder):
    return json.loads((folder / "results.json").read_text())


@pytest.fixture
def pair(clean, tmp_path):
    """ED and ES in an image file: the quickest study."""
    nib.save(as_nifti(clean).slicer[..., 0:5:4], tmp_path / "pair.nii.gz")
    return tmp_path / "pair.nii.gz"


def test_every_interface_gives_the_same_numbers(clean_folder, tmp_path):
    shutil.copytree(clean_folder, tmp_path / "2024_01")
    assert bundle("--dataset_dir", "2024_01", "--output_dir", "a,b", "--dicom", cwd=tmp_path).returncode == 0
    assert (tmp_path / "a,b" / "2024_01" / "dicom" / "sr.dcm").exists()
    assert analyze(tmp_path / "2024_01", out=tmp_path / "cli") == 0
    from_bundle, from_cli = results(tmp_path / "a,b" / "2024_01"), results(tmp_path / "cli" / "2024_01")
    assert from_bundle == from_cli
    assert from_cli["left_ventricle"] == json.loads(json.dumps(asdict(lvbundle.analyze(clean_folder).left_ventricle)))


def test_a_dicom_case_gets_its_files_and_no_identifiers(clean_folder, tmp_path, capsys):
    analyze(clean_folder, out=tmp_path)
    case = tmp_path / "study"
    mask, image = (nib.load(case / f"{name}.nii.gz") for name in ("segmentation", "image"))
    assert mask.shape == image.shape == (112, 96, 14, 10)
    np.testing.assert_array_equal(mask.affine, image.affine)
    assert np.unique(mask.dataobj).tolist() == [0, 1, 2, 3]
    assert "study/report.html" in (tmp_path / "index.html").read_text()
    assert Image.open(case / "overview.png").width >= 1000
    assert np.shape(results(case)["landmarks"]["apex_mm"]) == (10, 3)
    assert f"{results(case)['left_ventricle']['ef_percent']:.1f}" in capsys.readouterr().out
    assert not any(b"PHANTOM" in path.read_bytes() for path in tmp_path.rglob("*.*") if path.is_file())


def test_the_stored_contours_give_the_reported_volumes(pair, tmp_path):
    analyze(pair, out=tmp_path / "out")
    stored = json.loads((tmp_path / "out" / "pair" / "contours.json").read_text())
    areas = sum(np.pi * np.square(each["endocardium_mm"]).mean(axis=1) * each["share"] for each in stored["slices"])
    curve = results(tmp_path / "out" / "pair")["left_ventricle"]["volume_curve_ml"]
    assert areas * stored["slice_distance_mm"] / 1000 == pytest.approx(curve, abs=0.006)


def test_a_volume_gets_a_mask_of_its_own_shape(clean, tmp_path):
    nib.save(as_nifti(clean).slicer[..., 0], tmp_path / "ed.nii")
    assert analyze(tmp_path / "ed.nii", out=tmp_path) == 0
    assert nib.load(tmp_path / "ed" / "segmentation.nii.gz").shape == (112, 96, 14)
    assert summary(tmp_path)["ed"]["ef_percent"] == ""
    assert float(summary(tmp_path)["ed"]["volume_ml"]) > 100


def test_bad_inputs_get_a_line_and_a_row_each_and_stop_nothing(pair, tmp_path, capsys):
    (tmp_path / "empty").mkdir()
    (tmp_path / "=broken.zip").write_text("not a zip")
    inputs = [tmp_path / name for name in ("empty", "=broken.zip", "absent")]
    assert analyze(*inputs, pair, out=tmp_path / "out") == 1
    assert len(capsys.readouterr().err.splitlines()) == 3
    failed = [name for name, row in summary(tmp_path / "out").items() if row["status"] == "failed"]
    assert failed == ["empty", "'=broken", "absent"]
    assert [path.name for path in (tmp_path / "out").iterdir() if path.is_dir()] == ["pair"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--metod", "regression"], "did you mean --method?"),
        (["--method", "magic"], "invalid choice"),
        (["--device", "tpu"], "choose cpu or cuda"),
        (["--weights", "absent.pt"], "absent.pt is missing"),
    ],
)
def test_a_wrong_option_gets_one_line(arguments, message, tmp_path, capsys):
    assert main(["analyze", "input", "-o", str(tmp_path), *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--dataset_dri", "x"], "did you mean --dataset_dir?"),
        (["--method", "magic"], "choose combined, regression or unet"),
        (["--dataset_dir", "absent"], "does not exist"),
    ],
)
def test_the_bundle_command_reports_a_mistake_without_a_traceback(arguments, message, tmp_path):
    run = bundle(*arguments, cwd=tmp_path)
    assert run.returncode == 1
    assert message in run.stderr.splitlines()[-1]
    assert "Traceback" not in run.stderr


def test_an_unwritable_output_folder_gets_one_line(pair, capsys):
    assert analyze(pair, out=pair / "out") == 2
    assert "cannot be written" in capsys.readouterr().err


def test_the_demo_says_that_it_is_synthetic(tmp_path, capsys):
    assert main(["demo", "-o", str(tmp_path)]) == 0
    assert "synthetic" in capsys.readouterr().out
    assert summary(tmp_path)["synthetic_phantom"]["status"] == "ok"


@pytest.fixture
def rerun(pair, result, tmp_path, monkeypatch):
    """Runs the command again, without the networks, and tells whether it analysed the study."""
    calls = []
    monkeypatch.setattr(lvbundle.Pipeline, "__call__", lambda *arguments: calls.append(arguments) or result)

    def run(*options):
        calls.clear()
        assert analyze(pair, *options, out=tmp_path / "out") == 0
        return bool(calls)

    assert run()
    return run


def test_a_finished_case_is_skipped_until_something_changes(rerun, pair, tmp_path):
    assert not rerun()
    assert summary(tmp_path / "out")["pair"]["status"] == "ok"

    image = nib.load(pair)
    voxels = image.get_fdata()
    voxels[0, 0, 0, 0] += 1
    nib.save(nib.Nifti1Image(voxels, image.affine, image.header), pair)
    assert rerun()
    (tmp_path / "out" / "pair" / "overview.png").unlink()
    assert rerun()
    state = read_weights(SHIPPED_WEIGHTS)
    state["sa.output.bias"] += 1
    torch.save(state, tmp_path / "own.pt")
    assert rerun("--weights", tmp_path / "own.pt")
    assert rerun("--weights", tmp_path / "own.pt", "--volume-rule", "trapezoid")
    assert sorted(path.name for path in (tmp_path / "out").glob("[!.]*")) == ["index.html", "pair", "summary.csv"]


def test_edited_files_stay_in_place_or_are_kept_aside(rerun, tmp_path, caplog):
    out = tmp_path / "out"
    for edited in (out / "pair" / "segmentation.nii.gz", out / "summary.csv"):
        edited.write_text("my corrections")
    assert not rerun()
    assert "mask of pair was edited" in caplog.text
    assert rerun("--method", "unet")
    assert (out / "pair.kept-1" / "segmentation.nii.gz").read_text() == "my corrections"
    assert (out / "summary.kept-1.csv").read_text() == "my corrections"
    assert list(summary(out)) == ["pair"]


def test_identifiers_are_written_only_on_request(rerun, clean, tmp_path):
    assert "patient_id" not in summary(tmp_path / "out")["pair"]
    assert rerun("--identifiers")
    assert summary(tmp_path / "out")["pair"]["patient_id"] == clean.identifiers.patient_id
    assert clean.identifiers.patient_id in (tmp_path / "out" / "pair" / "report.html").read_text()


def test_an_image_file_has_no_study_for_dicom_results(pair, tmp_path, capsys):
    assert analyze(pair, "--dicom", out=tmp_path / "out") == 1
    assert "give its DICOM" in capsys.readouterr().err
    assert summary(tmp_path / "out")["pair"]["status"] == "ok"


def test_extras_that_are_asked_for_later_follow_a_correction(clean_folder, result, tmp_path, monkeypatch):
    monkeypatch.setattr(lvbundle.Pipeline, "__call__", lambda *arguments: result)
    case = tmp_path / "study"
    assert analyze(clean_folder, out=tmp_path) == main(["measure", str(case), "--es", "5"]) == 0
    assert analyze(clean_folder, "--dicom", "--identifiers", out=tmp_path) == 0
    assert (results(case)["phases"]["es"], "identifiers" in results(case)) == (5, True)
    assert analyze(clean_folder, "--identifiers", out=tmp_path) == 0
    assert (case / "dicom" / "sr.dcm").exists()
    assert analyze(clean_folder, out=tmp_path) == 0
    assert (results(case)["phases"]["es"], "identifiers" in results(case)) == (5, False)
    assert not (tmp_path / "study.kept-1").exists()


def test_a_result_comes_back_once_its_study_does(rerun, pair, tmp_path):
    away = pair.rename(tmp_path / "away")
    assert analyze(pair, out=tmp_path / "out") == 1
    assert not (tmp_path / "out" / "pair").exists()
    away.rename(pair)
    assert not rerun()
    assert [path.name for path in (tmp_path / "out").glob("pair*")] == ["pair"]


def test_a_cohort_that_was_moved_keeps_its_cases(rerun, pair, tmp_path):
    for patient in ("p1", "p2"):
        (tmp_path / "cohort" / patient).mkdir(parents=True)
        shutil.copy(pair, tmp_path / "cohort" / patient)
    analyze(tmp_path / "cohort", out=tmp_path / "both")
    before = summary(tmp_path / "both")
    analyze(shutil.move(tmp_path / "cohort", tmp_path / "out"), out=tmp_path / "both")
    assert summary(tmp_path / "both") == before


def test_numbers_changed_by_hand_never_reach_the_summary(rerun, tmp_path):
    stored = results(tmp_path / "out" / "pair")
    stored["left_ventricle"]["ef_percent"] = 99
    (tmp_path / "out" / "pair" / "results.json").write_text(json.dumps(stored))
    analyze(tmp_path / "absent", out=tmp_path / "out")
    assert "pair" not in summary(tmp_path / "out")
    assert rerun()
    assert float(summary(tmp_path / "out")["pair"]["ef_percent"]) < 99


def test_the_summary_keeps_the_cases_of_earlier_runs(pair, tmp_path):
    analyze(pair, out=tmp_path / "out")
    analyze(shutil.copy(pair, tmp_path / "other.nii.gz"), out=tmp_path / "out")
    assert list(summary(tmp_path / "out")) == ["other", "pair"]


def test_results_never_replace_the_input_folder(clean_folder, tmp_path):
    study = shutil.copytree(clean_folder, tmp_path / "study")
    assert analyze(study, out=tmp_path) == 1
    assert sorted(path.name for path in study.iterdir()) == sorted(path.name for path in clean_folder.iterdir())


def test_results_inside_the_input_are_not_taken_for_studies(pair, tmp_path):
    analyze(tmp_path, out=tmp_path / "out")
    assert [case.name for case in lvbundle.Cases(tmp_path)] == ["pair"]


def test_studies_of_one_name_get_stable_suffixes(pair, tmp_path):
    (tmp_path / "again").mkdir()
    other = shutil.copy(pair, tmp_path / "again")
    names = [case.name for case in lvbundle.Cases([pair, other])]
    assert len(set(names)) == 2
    assert names[::-1] == [case.name for case in lvbundle.Cases([other, pair])]


def test_a_case_with_a_suffix_can_be_traced_and_appears_once(pair, tmp_path):
    cohort = tmp_path / "cohort"
    for patient in ("p1", "p2"):
        (cohort / patient).mkdir(parents=True)
        shutil.copy(pair, cohort / patient)
        analyze(cohort, out=tmp_path / "out")
    sources = [row["source"] for row in summary(tmp_path / "out").values()]
    assert sorted(sources) == ["cohort/p1/pair.nii.gz", "cohort/p2/pair.nii.gz"]


def test_a_failed_write_leaves_no_part_of_a_case(pair, tmp_path, monkeypatch):
    def full_disk(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("lvbundle.io.case_files.draw_overview", full_disk)
    assert analyze(pair, out=tmp_path / "out") == 1
    assert not any(path.is_dir() for path in (tmp_path / "out").iterdir())
    assert "No space left" in summary(tmp_path / "out")["pair"]["message"]


def test_the_bundle_and_the_package_have_one_version():
    metadata = json.loads((BUNDLE_ROOT / "configs" / "metadata.json").read_text())
    assert metadata["version"] == lvbundle.__version__
    assert lvbundle.__version__ in metadata["changelog"]
