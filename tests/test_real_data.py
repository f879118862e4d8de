"""The shipped weights on real studies. These floors guard the figures in docs/accuracy.md."""

from itertools import islice

import accuracy
import numpy as np
import precision
import pytest
from exports import read

from lvbundle import InputError, Pipeline


@pytest.fixture(scope="module")
def scores(data, pipeline):
    def run(check, method=None):
        bench = accuracy.Bench(data, "test", Pipeline(method=method) if method else pipeline)
        cases = [figures for _, figures in check(bench)]
        return {figure: np.array([case[figure] for case in cases], float) for figure in cases[0]}

    return run


@pytest.fixture(scope="module")
def bivme(data, pipeline):
    return pipeline(read(data / "studies" / "bivme.zip"))


def assert_possible_shapes(figures):
    assert figures["islands"].sum() == figures["flickering slices"].sum() == 0
    assert figures["mask against curve, %"].max() < 2


@pytest.mark.parametrize(
    ("method", "floors", "ef_points", "edv_ml"),
    [
        ("combined", {"LV": (0.963, 0.927), "myocardium": (0.904, 0.923), "RV": (0.945, 0.88)}, 2.3, 6.2),
        ("unet", {"LV": (0.955, 0.9), "myocardium": (0.88, 0.895)}, 3.2, 8),
        ("regression", {"LV": (0.955, 0.9), "myocardium": (0.88, 0.895)}, 3.2, 8),
    ],
)
def test_acdc(method, floors, ef_points, edv_ml, scores):
    figures = scores(accuracy.acdc, method)
    for name, (ed, es) in floors.items():
        assert figures[f"{name} Dice ED"].mean() >= ed, name
        assert figures[f"{name} Dice ES"].mean() >= es, name
    assert np.abs(figures["EF error"]).mean() <= ef_points
    assert np.abs(figures["EDV error"]).mean() <= edv_ml


@pytest.mark.parametrize(("check", "ed", "es"), [(accuracy.sunnybrook, 0.935, 0.895), (accuracy.pediatric, 0.92, 0.86)])
def test_other_scanners_and_children(check, ed, es, scores):
    figures = scores(check)  # Medians, since one child's wrong chamber would hide any other change.
    assert np.median(figures["LV Dice ED"]) >= ed
    assert np.median(figures["LV Dice ES"]) >= es


def test_sunnybrook_exports(scores):
    figures = scores(accuracy.studies)
    assert_possible_shapes(figures)
    assert np.average(figures["Dice per slice"], weights=figures["slices"]) >= 0.92
    assert (
        max(np.abs(values).max() for name, values in figures.items() if name.endswith(("first slice", "last slice")))
        <= 1
    )


def test_whole_cycles(scores):
    figures = scores(accuracy.cines)
    assert_possible_shapes(figures)
    assert figures["both within 2"].sum() >= 8
    assert np.median(figures["sharpest bend, % of SV"]) < 15


def test_landmarks(scores):
    assert all(np.median(errors) <= 3 for errors in scores(accuracy.landmarks).values())


def test_moved_halved_and_cropped_hearts(scores):
    assert all(changes.max() <= 5 for changes in scores(lambda bench: islice(accuracy.altered(bench), 5)).values())


def test_every_series_of_a_whole_study_gets_its_role(bivme):
    roles = [series.role for series in bivme.series]
    assert roles == ["short_axis"] * 6 + ["four_chamber", "three_chamber", "two_chamber", "unused", "unused"]
    assert bivme.study.slice_distance_mm == pytest.approx(17.7, abs=0.05)
    assert [flag.code for flag in bivme.quality.flags] == ["slices_far_apart"]


def test_the_mitral_centre_is_near_another_programs(scores):
    figures = scores(accuracy.long_axes)
    assert_possible_shapes(figures)
    assert figures["by phase, mm"] <= 5
    assert figures["plane applied"]


def test_a_simulated_rescan_gives_nearly_the_same_numbers(data, pipeline):
    bench, random = accuracy.Bench(data, "test", pipeline), np.random.default_rng(0)
    scans = [(images, spacing_mm) for _, images, _, spacing_mm in islice(bench.pairs("acdc"), 4)]
    pairs = [[precision.measured(bench, each) for each in (scan, precision.rescan(*scan, random))] for scan in scans]
    assert (precision.cov_percent(np.array(pairs)) < 4).all()


def test_long_axes_alone_are_refused(data):
    with pytest.raises(InputError, match="no short-axis cine"):
        read(data / "studies" / "mvnet_long_axis.zip")
