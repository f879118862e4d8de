"""The user's choice of roles, from the option to the study that is read."""

import pickle
import re
import shlex
from dataclasses import replace

import numpy as np
import pytest
from dicom_forms import save
from exports import a_uid_per_file, as_nifti, as_series, assert_same_stack, codes, in_slice, move, read, stack
from forms import series_per_slice
from sources import *  # noqa: F403
from sources import IN_STACK, PHASES, SLICES, small_phantom

from lvbundle import Cases, InputError
from lvbundle.roles import CHOSEN, parse_roles
from lvbundle.views import choose_views


@pytest.fixture(scope="module")
def source():
    return pickle.dumps(small_phantom())


def offered(study):
    (flag,) = study.flags
    assert flag.code == "several_stacks"
    return [shlex.split(option)[0] for option in re.findall(r"--role (.*?=short_axis'?)", flag.message)]


def moved(images, offset_mm):
    for image in images:
        move(image, offset_mm)
    return images


@pytest.mark.parametrize(
    "given", [{"1,5-9": "short_axis", 7: "unused"}, "1, 5-9=short_axis,7=unused", ["1,5-9=short_axis 7=unused"]]
)
def test_roles_may_be_written_in_several_ways(given):
    assert [f"{choice}={choice.role}" for choice in parse_roles(given)] == [
        "1=short_axis",
        "5-9=short_axis",
        "7=unused",
    ]


@pytest.mark.parametrize(
    "given", ["7", 7, True, "=unused", "9-5=unused", "x=unused", "7=unused 8", "7=3ch", {None: "unused"}]
)
def test_a_mistyped_role_is_refused(given):
    with pytest.raises(InputError, match=r"no choice of roles|choose short_axis"):
        Cases("absent", given)


@pytest.mark.parametrize("shift_mm", [0, 3])
def test_of_two_stacks_the_later_is_used_and_the_flag_gives_the_option_for_the_other(shift_mm, images, clean, tmp_path):
    save(images + moved(as_series(stack(images), 8), shift_mm * clean.normal), tmp_path)
    study = read(tmp_path)
    assert "Series 8 was used" in study.flags[0].message
    assert offered(study) == ["1=short_axis"]
    study = read(tmp_path, offered(study))
    assert_same_stack(study, clean)
    assert (study.flags, study.series[0].reason, study.series[-1].role) == ((), CHOSEN, "unused")


@pytest.mark.parametrize(("share", "options"), [(0, ["0-5=short_axis"]), (0.5, ["0-5=short_axis", "6-11=short_axis"])])
def test_of_two_stacks_in_a_series_per_slice_either_can_be_chosen(share, options, images, clean, tmp_path):
    thick = {"SliceThickness": round(clean.slice_distance_mm)}
    sweeps = [
        each for index in range(2 * SLICES) for each in as_series(in_slice(images, index % SLICES), index, **thick)
    ]
    moved(sweeps[IN_STACK:], share * clean.slice_distance_mm * clean.normal)
    assert offered(read(save(sweeps, tmp_path))) == options
    assert_same_stack(read(tmp_path, options[0]), clean)


def test_among_several_studies_a_role_names_its_case(images, tmp_path):
    save(as_series(images[: 3 * PHASES], 1, PatientID="other"), tmp_path / "b")
    save(images + as_series(stack(images), 8), tmp_path / "a: 1=x")
    with pytest.raises(InputError, match="2 studies; say whose series 1"):
        len(Cases(tmp_path, {1: "short_axis"}))
    with pytest.raises(InputError, match="no case 'c'"):
        len(Cases(tmp_path, "c:1=short_axis"))
    cases = Cases(tmp_path, offered(Cases(tmp_path)[0].read()))
    assert [case.read().series[0].reason == CHOSEN for case in cases] == [True, False]


def test_series_without_numbers_cannot_be_named(images, clean, tmp_path):
    save(a_uid_per_file(images + as_series(stack(images), 8, SequenceName="other")), tmp_path)
    assert read(tmp_path).flags[0].message.endswith("give its files alone.")
    as_nifti(clean).to_filename(tmp_path / ".hidden.nii")
    for path in (tmp_path, tmp_path / ".hidden.nii"):
        with pytest.raises(InputError, match="no series numbers"):
            len(Cases(path, {1: "unused"}))


def test_series_can_be_left_out_or_taken_into_the_stack(images, clean, tmp_path):
    for image in in_slice(images, 0):
        image.SequenceName = "other"
    save(series_per_slice(images) + as_series(images[:1], 26) + images[IN_STACK:], tmp_path)
    assert codes(read(tmp_path)) == ["slice_left_out"]
    study = read(tmp_path, "20-30=short_axis 2=unused")
    assert_same_stack(study, clean)
    assert (study.flags, len(study.long_axis), study.series[0].reason) == ((), 1, CHOSEN)


def test_a_role_that_cannot_be_is_refused_before_any_study_is_read(images, tmp_path):
    save(images + as_series(images[:1], 4) + as_series(stack(images), 8), tmp_path)
    (case,) = Cases(tmp_path)
    for roles, message in {
        "7=unused": "has no series 7",
        "1-3=unused 2=two_chamber": "unused and two_chamber",
        "4=two_chamber": "not a cine",
        "2=short_axis": "3 or more parallel slices",
        "1,2=short_axis": "Series 2 .* not of one stack",
        "1,8=short_axis": "Series 1 .* not of one stack",
        "8=four_chamber": "does not cut across",
        "1,8=four_chamber": "no short-axis stack is left",
        "2,3=two_chamber": "several directions",
    }.items():
        with pytest.raises(InputError, match=message):
            case.list_series(replace(case.roles, choices=parse_roles(roles)))


def test_a_chosen_view_overrides_its_angle_but_has_to_show_the_ventricle(clean_folder):
    study = read(clean_folder, {2: "three_chamber"})
    on_both = np.linalg.lstsq(
        [cine.plane.normal for cine in study.long_axis],
        [cine.plane.normal @ cine.plane.origin_mm for cine in study.long_axis],
    )[0][None]
    views, series = choose_views(study, on_both, 35)
    assert views["three_chamber"] is study.long_axis[0]
    assert [(each.role, each.reason == CHOSEN) for each in series[1:]] == [
        ("three_chamber", True),
        ("four_chamber", False),
    ]
    with pytest.raises(InputError, match="Series 2 cannot be three_chamber: it misses the left ventricle"):
        choose_views(study, on_both + 50 * study.long_axis[0].plane.normal, 35)
