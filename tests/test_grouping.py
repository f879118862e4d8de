"""Patients and visits never mix, and an anonymiser does not split a study."""

from contextlib import suppress
from itertools import pairwise

import numpy as np
import pytest
from dicom_forms import enhanced, save
from exports import a_uid_per_file, as_series, assert_same_stack, read, stack
from forms import a_study_uid_per_series
from scipy.spatial.transform import Rotation
from sources import *  # noqa: F403
from sources import IN_STACK, PHASES, SLICES

from lvbundle import Cases, InputError
from lvbundle.io.cases import Case
from lvbundle.io.dicom import grouping

phantom_only = pytest.mark.parametrize("source", ["phantom"], indirect=True)


@pytest.mark.parametrize("tag", ["PatientID", "StudyInstanceUID"])
def test_patients_and_visits_in_one_folder_are_separate_cases(tag, images, tmp_path):
    cases = Cases(save(images + as_series(stack(images)[: 4 * PHASES], 1, **{tag: "1.2.3"}), tmp_path))
    assert sorted(len(case.read().short_axis) for case in cases) == [4, SLICES]
    assert len({case.name for case in cases}) == 2


def test_anonymous_studies_are_told_apart_by_folder(images, tmp_path):
    save(a_uid_per_file(images), tmp_path / "one")
    save(images[: 4 * PHASES], tmp_path / "two")
    assert {case.name: len(case.read().short_axis) for case in Cases(tmp_path)} == {"one": SLICES, "two": 4}


@pytest.mark.parametrize("slices", [4, SLICES])
def test_visits_of_one_enhanced_file_each_are_separate_cases(slices, images, tmp_path):
    later = as_series(images[: PHASES * slices], 1, StudyInstanceUID="1.2.3")
    cases = Cases(save([enhanced(stack(images)), enhanced(later)], tmp_path))
    assert [len(case.read().short_axis) for case in cases] == [SLICES, slices]
    assert len({case.name for case in cases}) == 2


@pytest.mark.parametrize("cuts", [(0, IN_STACK), (0, 3 * PHASES, IN_STACK), range(0, IN_STACK + 1, PHASES)])
def test_enhanced_files_with_a_uid_each_are_one_study(cuts, images, clean, tmp_path):
    files = [enhanced(images[start:end]) for start, end in pairwise([*cuts, IN_STACK + PHASES, len(images)])]
    tagging = enhanced(as_series(stack(images), 9, FlipAngle=12))
    study = read(save(a_uid_per_file([*files, tagging]), tmp_path))
    assert_same_stack(study, clean)
    assert len(study.long_axis) == 2


@pytest.mark.parametrize(
    ("tag", "value"),
    [
        ("StudyDate", "20200101"),
        ("StudyTime", "1200"),
        ("PatientBirthDate", "19700101"),
        ("PatientSex", "F"),
        ("PatientWeight", 70),
    ],
)
def test_without_uids_other_tags_tell_visits_apart(tag, value, images, tmp_path):
    cases = Cases(save(a_uid_per_file(images + as_series(images[: 4 * PHASES], 1, **{tag: value})), tmp_path))
    assert [(len(study.short_axis), len(study.long_axis)) for study in map(Case.read, cases)] == [(SLICES, 2), (4, 0)]


def test_long_axes_of_another_day_do_not_join_a_stack(images, tmp_path):
    for image in images[IN_STACK:]:
        image.StudyDate = "20200101"
    first, _ = Cases(save(a_uid_per_file(images), tmp_path))
    assert first.read().long_axis == ()


def test_a_study_time_for_each_file_splits_nothing(images, clean, tmp_path):
    for number, image in enumerate(images):
        image.StudyTime = f"120000.{number:03}"
    assert_same_stack(read(save(a_uid_per_file(images), tmp_path)), clean)


def sizes(cases):
    """Of each case that can be read, the slices and the long axes."""
    found = []
    for case in cases:
        with suppress(InputError):
            study = case.read()
            found.append((len(study.short_axis), len(study.long_axis)))
    return sorted(found)


def turned(images, degrees):
    turn = Rotation.from_rotvec(np.array(images[0].ImageOrientationPatient[:3]) * degrees, degrees=True)
    for image in images:
        image.ImagePositionPatient = turn.apply(np.array(image.ImagePositionPatient)).round(4).tolist()
        image.ImageOrientationPatient = (
            turn.apply(np.reshape(image.ImageOrientationPatient, (2, 3))).round(7).ravel().tolist()
        )
    return images


@pytest.mark.parametrize(("flip_angle", "degrees"), [(12, 0), (55, 90)], ids=["tagging", "a long-axis stack"])
def test_another_kind_of_stack_in_a_subfolder_is_no_study(flip_angle, degrees, images, clean, tmp_path):
    save(a_uid_per_file(turned(as_series(stack(images), 9, FlipAngle=flip_angle), degrees)), tmp_path / "more")
    assert_same_stack(read(save(a_uid_per_file(images), tmp_path)), clean)


def test_an_anonymous_study_with_spoiled_cines_is_not_taken_for_anothers_tagging(images, tmp_path):
    save(a_uid_per_file(turned(as_series(images[: 4 * PHASES], 1, FlipAngle=15), 5)), tmp_path / "two")
    save(a_uid_per_file(images), tmp_path / "one")
    assert sizes(Cases(tmp_path)) == [(4, 0), (SLICES, 2)]


@pytest.mark.parametrize(
    ("tags", "folder", "expected"),
    [
        ({"StudyDate": "20200101"}, "", [(4, 1), (SLICES, 2)]),
        ({}, "later", [(4, 1), (SLICES, 2)]),
        ({}, "", [(4, 0), (SLICES, 0)]),
    ],
    ids=["by date", "by folder", "long axes of neither"],
)
def test_visits_with_a_study_uid_per_series_do_not_mix(tags, folder, expected, images, tmp_path):
    later = a_study_uid_per_series(as_series(images[: 4 * PHASES], 1, **tags) + as_series(images[-PHASES:], 2, **tags))
    save(a_study_uid_per_series(images) + later * (not folder), tmp_path)
    save(later * bool(folder), tmp_path / folder)
    assert sizes(Cases(tmp_path)) == expected


def test_a_study_whose_only_file_is_damaged_fails_and_marks_no_other(images, tmp_path):
    save(images, tmp_path / "good")
    file = save([enhanced(stack(images))], tmp_path / "bad") / "IM0"
    file.write_bytes(file.read_bytes()[:2500])
    good, bad = Cases(tmp_path)
    assert (good.read().flags, bad.name) == ((), "bad")
    with pytest.raises(InputError, match="damaged or cut short"):
        bad.read()


def test_a_fault_in_grouping_one_patient_stops_no_other(images, tmp_path, monkeypatch):
    def split(by_uid):
        groups = list(by_uid)
        return 1 / 0 if groups[0][0].patient[0] == "odd" else grouping.split_studies(groups)

    monkeypatch.setattr("lvbundle.io.dicom.search.split_studies", split)
    cases = Cases(save(as_series(images[:PHASES], 1, PatientID="odd") + images, tmp_path))
    assert (len(cases), sizes(cases)) == (2, [(SLICES, 2)])


@pytest.mark.parametrize("tags", [{"StudyDate": "20200101"}, {"StudyTime": "1200"}])
@phantom_only
def test_visits_that_share_a_study_uid_do_not_mix(tags, images, tmp_path):
    save(as_series(images[: 4 * PHASES], 1, **tags) + as_series(images[-PHASES:], 2, **tags), tmp_path / "b")
    save(images, tmp_path / "a")
    assert sizes(Cases(tmp_path)) == [(4, 1), (SLICES, 2)]


@phantom_only
def test_long_axes_of_another_person_with_the_same_study_uid_join_no_stack(images, tmp_path):
    for image in images:
        image.PatientSex = "F" if image.SeriesNumber == 1 else "M"
    assert sizes(Cases(save(images, tmp_path))) == [(SLICES, 0)]


@pytest.mark.parametrize(("tag", "stacks"), [("StudyTime", 2), ("PatientWeight", 1)])
@phantom_only
def test_a_tag_that_changes_between_series_splits_no_true_study(tag, stacks, images, tmp_path):
    images += as_series(images[: 3 * PHASES], 9) * (stacks - 1)
    for image in images:
        image.update({tag: str(10 + image.SeriesNumber)})
    assert len(read(save(images, tmp_path)).long_axis) == 2


@phantom_only
def test_an_empty_folder_beside_a_single_study_is_named(images, tmp_path, caplog):
    save(images[:PHASES], tmp_path / "p1")
    (tmp_path / "p2").mkdir()
    assert len(Cases(tmp_path)) == 1
    assert caplog.messages == ["The folder p2 holds no study; if it should, export that again."]
