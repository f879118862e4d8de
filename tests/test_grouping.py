"""Patients and visits never mix, and an anonymiser does not split a study."""

from itertools import pairwise

import pytest
from exports import a_uid_per_file, as_series, assert_same_stack, enhanced, read, save, stack

from lvbundle import Cases
from lvbundle.io.cases import Case


@pytest.mark.parametrize("tag", ["PatientID", "StudyInstanceUID"])
def test_patients_and_visits_in_one_folder_are_separate_cases(tag, images, tmp_path):
    cases = Cases(save(images + as_series(stack(images)[:80], 1, **{tag: "1.2.3"}), tmp_path))
    assert sorted(len(case.read().short_axis) for case in cases) == [8, 14]
    assert len({case.name for case in cases}) == 2


def test_anonymous_studies_are_told_apart_by_folder(images, tmp_path):
    save(a_uid_per_file(images), tmp_path / "one")
    save(images[:80], tmp_path / "two")
    assert {case.name: len(case.read().short_axis) for case in Cases(tmp_path)} == {"one": 14, "two": 8}


@pytest.mark.parametrize("slices", [8, 14])
def test_visits_of_one_enhanced_file_each_are_separate_cases(slices, images, tmp_path):
    later = as_series(images[: 10 * slices], 1, StudyInstanceUID="1.2.3")
    cases = Cases(save([enhanced(stack(images)), enhanced(later)], tmp_path))
    assert [len(case.read().short_axis) for case in cases] == [14, slices]
    assert len({case.name for case in cases}) == 2


@pytest.mark.parametrize("cuts", [(0, 140), (0, 60, 140), range(0, 141, 10)])
def test_enhanced_files_with_a_uid_each_are_one_study(cuts, images, clean, tmp_path):
    files = [enhanced(images[start:end]) for start, end in pairwise([*cuts, 150, 160, 170])]
    tagging = enhanced(as_series(stack(images), 9, FlipAngle=12))
    study = read(save(a_uid_per_file([*files, tagging]), tmp_path))
    assert_same_stack(study, clean)
    assert len(study.long_axis) == 3


@pytest.mark.parametrize(
    ("tag", "value"),
    [("StudyDate", "20200101"), ("StudyTime", "1200"), ("PatientBirthDate", "19700101"), ("PatientSex", "F")],
)
def test_without_uids_other_tags_tell_visits_apart(tag, value, images, tmp_path):
    cases = Cases(save(a_uid_per_file(images + as_series(images[:80], 1, **{tag: value})), tmp_path))
    assert [(len(study.short_axis), len(study.long_axis)) for study in map(Case.read, cases)] == [(14, 3), (8, 0)]


def test_long_axes_of_another_day_do_not_join_a_stack(images, tmp_path):
    for image in images[140:]:
        image.StudyDate = "20200101"
    first, _ = Cases(save(a_uid_per_file(images), tmp_path))
    assert first.read().long_axis == ()


def test_a_study_time_for_each_file_splits_nothing(images, clean, tmp_path):
    for number, image in enumerate(images):
        image.StudyTime = f"120000.{number:03}"
    assert_same_stack(read(save(a_uid_per_file(images), tmp_path)), clean)
