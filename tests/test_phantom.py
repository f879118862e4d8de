"""Geometry and volumes against the phantom's exact values, given its true contours."""

from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from dicom_forms import save
from exports import in_slice, read, transpose, without
from hypothesis import given
from hypothesis import strategies as st

from lvbundle.io.nifti_writer import write_on_grid
from lvbundle.measure import measure, trapezoid
from lvbundle.phantom import Phantom, datasets, write_dicom
from lvbundle.raster import image_stack, label_map
from lvbundle.views import choose_views, start_point_mm


def assert_true_measures(phantom, study, tolerance=0.01):
    measures, phases = measure(study, phantom.true_contours(study))
    curve = np.array(phantom.volume_curve_ml)
    assert measures.volume_curve_ml == pytest.approx(curve, rel=tolerance)
    assert measures.mass_g == pytest.approx(phantom.mass_g, rel=tolerance)
    assert measures.ef_percent == pytest.approx(100 * (1 - curve.min() / curve.max()), rel=tolerance)
    assert (phases.ed, phases.es) == (curve.argmax(), curve.argmin())


def test_the_closed_form_volume_is_the_integral(phantom):
    wall = phantom.walls(3)[0]
    depths = np.linspace(wall.base_mm, wall.tip_mm, 5000)
    assert wall.volume_ml == pytest.approx(np.trapezoid(np.pi * wall.radius_at(depths) ** 2, depths) / 1000)


def test_true_contours_give_true_measures(phantom, clean):
    assert_true_measures(phantom, clean)


@given(st.tuples(st.floats(-1, 1), st.floats(-1, -0.2), st.floats(-1, 1)), st.floats(0, 360))
def test_true_measures_in_any_pose(tmp_path_factory, towards_apex, degrees):
    phantom = Phantom(5, shape=(40, 36), pixel_mm=(3, 4), towards_apex=towards_apex, in_plane_degrees=degrees)
    path = tmp_path_factory.mktemp("pose") / "study.zip"
    write_dicom(phantom, path)
    assert_true_measures(phantom, read(path))


def test_a_missing_slice_is_bridged(phantom, images, tmp_path):
    assert_true_measures(phantom, read(save(without(images, in_slice(images, 5)), tmp_path)), tolerance=0.015)


@pytest.mark.parametrize("transposed", [False, True])
def test_the_written_mask_lies_on_the_heart_in_patient_space(transposed, phantom, images, tmp_path):
    for image in images if transposed else in_slice(images, 4):
        transpose(image)
    study = read(save(images, tmp_path))
    write_on_grid(label_map(study, phantom.true_contours(study)), study.grid, tmp_path / "mask.nii")
    file = nib.load(tmp_path / "mask.nii")
    mask = np.asarray(file.dataobj)[..., 0]

    cavity_lps = nib.affines.apply_affine(file.affine, np.argwhere(mask == 1)) * (-1, -1, 1)
    lateral, anterior, depth = phantom.to_heart(cavity_lps).T
    assert (np.hypot(lateral, anterior) <= phantom.walls(0)[0].radius_at(depth) + 0.01).all()
    voxel_ml = abs(np.linalg.det(file.affine)) / 1000
    assert (mask == 1).sum() * voxel_ml == pytest.approx(phantom.volume_curve_ml[0], rel=0.01)
    assert (mask == 2).sum() * voxel_ml * 1.05 == pytest.approx(phantom.mass_g, rel=0.01)
    assert (image_stack(study)[..., 0][mask == 2] < 300).mean() > 0.95


def test_the_trapezoid_rule_makes_up_for_an_uncovered_apex(phantom, tmp_path):
    short = replace(phantom, slices=8)
    study = read(save(datasets(short), tmp_path))
    contours, true_ml = short.true_contours(study), short.volume_curve_ml[0]
    assert measure(study, contours)[0].edv_ml < 0.8 * true_ml
    assert measure(study, contours, short.landmarks, trapezoid)[0].edv_ml == pytest.approx(true_ml, rel=0.03)


def test_the_trapezoid_rule_works_without_landmarks(phantom, clean):
    measures, _ = measure(clean, phantom.true_contours(clean), None, trapezoid)
    assert measures.edv_ml == pytest.approx(phantom.volume_curve_ml[0], rel=0.03)


def test_the_start_point_is_where_the_long_axes_cross(phantom, clean):
    plane = clean.short_axis[5].plane
    assert phantom.to_heart(plane.to_patient(start_point_mm(plane, clean.long_axis)))[:2] == pytest.approx(0, abs=0.01)
    assert start_point_mm(plane, clean.long_axis[:1]) == pytest.approx(plane.extent_mm / 2)


def test_views_are_named_by_geometry_against_their_descriptions(phantom, images, tmp_path):
    for image in images:
        image.SeriesDescription = "cine 4CH"
    _, series = choose_views(read(save(images, tmp_path)), phantom.on_axis_mm(np.array([20, 50])), 35)
    assert [each.role for each in series] == ["short_axis", "two_chamber", "three_chamber", "four_chamber"]
