"""The shipped weights on real studies. These floors guard the figures in docs/accuracy.md."""

import csv

import accuracy
import numpy as np
import pytest
from exports import read

from lvbundle import InputError


@pytest.fixture(scope="module")
def scores(data, pipeline):
    def run(check):
        cases = [figures for _, figures in check(accuracy.Bench(data, "test", pipeline))]
        return {figure: np.array([case[figure] for case in cases], float) for figure in cases[0]}

    return run


@pytest.fixture(scope="module")
def bivme(data, pipeline):
    return pipeline(read(data / "studies" / "bivme.zip"))


def test_acdc(scores):
    figures = scores(accuracy.acdc)
    for name, floor in {
        "LV Dice ED": 0.955,
        "LV Dice ES": 0.9,
        "myocardium Dice ED": 0.88,
        "myocardium Dice ES": 0.895,
    }.items():
        assert figures[name].mean() >= floor, name
    assert np.abs(figures["EF error"]).mean() <= 3.2
    assert np.abs(figures["EDV error"]).mean() <= 8


def test_sunnybrook_exports(scores):
    figures = scores(accuracy.studies)
    assert np.average(figures["Dice per slice"], weights=figures["slices"]) >= 0.92
    assert (
        max(np.abs(values).max() for name, values in figures.items() if name.endswith(("first slice", "last slice")))
        <= 1
    )


def test_whole_cycles(scores):
    figures = scores(accuracy.cines)
    assert figures["both within 2"].sum() >= 8
    assert np.median(figures["sharpest bend, % of SV"]) < 15


def test_landmarks(scores):
    assert all(np.median(errors) <= 4 for errors in scores(accuracy.landmarks).values())


def test_moved_halved_and_cropped_hearts(scores):
    assert all(changes.max() <= 5 for changes in scores(accuracy.altered).values())


def test_every_series_of_a_whole_study_gets_its_role(bivme):
    roles = [series.role for series in bivme.series]
    assert roles == ["short_axis"] * 6 + ["four_chamber", "three_chamber", "two_chamber", "unused", "unused"]
    assert bivme.study.slice_distance_mm == pytest.approx(17.7, abs=0.05)
    assert [flag.code for flag in bivme.quality.flags] == ["slices_far_apart"]


def test_the_mitral_centre_is_near_another_programs(bivme, data):
    with (data / "studies" / "bivme_landmarks.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["point"] == "MITRAL_VALVE"]
    theirs = np.mean([[float(row[f"{axis}_mm"]) for axis in "xyz"] for row in rows], axis=0)
    assert np.linalg.norm(bivme.landmarks.mitral_centre_mm.mean(axis=0) - theirs) < 6


def test_long_axes_alone_are_refused(data):
    with pytest.raises(InputError, match="no short-axis cine"):
        read(data / "studies" / "mvnet_long_axis.zip")
