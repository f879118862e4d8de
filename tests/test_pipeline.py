"""The shipped networks on the phantom."""

from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
import torch
from dicom_forms import save
from exports import as_nifti, move, read, stack, transpose, without

from lvbundle import InputError, Pipeline
from lvbundle.evaluation.predictors import from_result
from lvbundle.evaluation.whole_cycle import shape_faults
from lvbundle.measure import measure, trapezoid
from lvbundle.networks.weights import REGRESSION_NETS, read_weights
from lvbundle.options import METHODS, SHIPPED_WEIGHTS
from lvbundle.phantom import datasets
from lvbundle.raster import label_map
from lvbundle.regression import RegressionSettings


def with_frames(study, change):
    cines = tuple(replace(cine, frames=change(cine.frames)) for cine in study.short_axis)
    return replace(study, short_axis=cines, long_axis=())


def codes(result):
    return {flag.code for flag in result.quality.flags}


@pytest.fixture(scope="module", params=METHODS)
def any_result(request, clean):
    return Pipeline(method=request.param, device="cpu")(clean)


def test_the_phantom_is_measured_roughly_right(any_result, phantom):
    result, curve = any_result, phantom.volume_curve_ml
    # The networks leave room for trabeculae, which the phantom lacks.
    assert result.left_ventricle.edv_ml == pytest.approx(max(curve), rel=0.15)
    assert result.left_ventricle.ef_percent == pytest.approx(100 * (1 - min(curve) / max(curve)), abs=6)
    assert (result.phases.ed, result.phases.es, result.quality.status) == (0, 4, "ok")


def test_the_landmarks_are_near_the_phantoms(any_result, phantom):
    for name in ("mitral_centre_mm", "apex_mm"):
        errors = np.linalg.norm(getattr(any_result.landmarks, name) - getattr(phantom.landmarks, name), axis=1)
        assert errors.mean() < 8


def test_mask_curve_and_numbers_agree_and_no_shape_is_impossible(any_result):
    measures, phases, prediction = any_result.left_ventricle, any_result.phases, from_result(any_result)
    assert [measures.volume_curve_ml[phase] for phase in (phases.ed, phases.es)] == [measures.edv_ml, measures.esv_ml]
    assert shape_faults(prediction.labels) == {"islands": 0, "flickering_slices": 0}
    assert prediction.scores["mask_against_curve_percent"] < 1.5


def test_the_right_ventricle_lies_beside_the_septum_in_every_phase(result, phantom):
    mask = label_map(result.study, result.contours)
    for phase in range(phantom.phases):
        right_lps = nib.affines.apply_affine(result.study.grid.affine, np.argwhere(mask[..., phase] == 3)) * (-1, -1, 1)
        assert -55 < phantom.to_heart(right_lps)[:, 0].mean() < -30


def test_every_view_gets_mitral_points_and_the_plane_is_reported_both_ways(result, phantom):
    assert set(result.mitral_points_mm) == {"two_chamber", "three_chamber", "four_chamber"}
    for points_mm in result.mitral_points_mm.values():
        assert np.abs((points_mm - phantom.landmarks.mitral_centre_mm[:, None]) @ phantom.axes[2]).mean() < 3
    plane = result.mitral_plane
    assert (plane.applied, plane.with_plane) == (True, result.left_ventricle)
    assert plane.without_plane != plane.with_plane


def test_weights_without_the_unets_still_give_the_regression_result(clean, tmp_path):
    state = {key: value for key, value in read_weights(SHIPPED_WEIGHTS).items() if key.split(".")[0] in REGRESSION_NETS}
    torch.save(state, tmp_path / "model.pt")
    result = Pipeline(tmp_path / "model.pt")(clean)
    assert result.provenance.method == "regression"
    assert result.left_ventricle == Pipeline(method="regression")(clean).left_ventricle
    with pytest.raises(InputError, match="lack the networks sa, sa_fine,"):
        Pipeline(tmp_path / "model.pt", method="unet")


def test_regression_settings_are_never_ignored():
    settings = RegressionSettings(time_harmonics=7)
    assert Pipeline(settings=settings).provenance.method == "regression"
    with pytest.raises(InputError, match="settings"):
        Pipeline(settings=settings, method="combined")


def test_a_ventricle_cut_by_the_images_edge_is_flagged(pipeline, clean, tmp_path):
    nib.save(as_nifti(clean).slicer[:74], tmp_path / "cut.nii")
    assert "cut_by_edge" in codes(pipeline(read(tmp_path / "cut.nii")))


def test_transposed_images_give_the_same_volumes(pipeline, result, images, tmp_path):
    for image in images:
        transpose(image)
    turned, plain = pipeline(read(save(images, tmp_path))).left_ventricle, result.left_ventricle
    assert (turned.edv_ml, turned.esv_ml) == pytest.approx((plain.edv_ml, plain.esv_ml), rel=0.01)
    assert turned.volume_curve_ml == pytest.approx(plain.volume_curve_ml, rel=0.025)


def test_a_stack_from_apex_to_base_gives_the_same_volumes(pipeline, clean, tmp_path):
    nib.save(as_nifti(clean).slicer[:, :, ::-1], tmp_path / "reversed.nii")
    forwards, backwards = (pipeline(study) for study in (replace(clean, long_axis=()), read(tmp_path / "reversed.nii")))
    assert backwards.left_ventricle.volume_curve_ml == pytest.approx(forwards.left_ventricle.volume_curve_ml, rel=0.01)


def test_a_cine_need_not_start_at_ed(pipeline, clean):
    phases = pipeline(with_frames(clean, lambda frames: np.roll(frames, 3, axis=0))).phases
    assert (phases.ed, phases.es) == (3, 7)


def test_one_phase_has_a_volume_and_a_mass_but_no_ef(pipeline, clean, phantom):
    measures = pipeline(with_frames(clean, lambda frames: frames[:1])).left_ventricle
    assert (measures.edv_ml, measures.esv_ml, measures.sv_ml, measures.ef_percent) == (None,) * 4
    assert measures.volume_curve_ml == pytest.approx(phantom.volume_curve_ml[:1], rel=0.2)
    assert measures.mass_g == pytest.approx(phantom.mass_g, rel=0.25)


def test_a_heart_that_does_not_beat_is_marked(pipeline, clean):
    assert "implausible_ef" in codes(pipeline(with_frames(clean, lambda frames: frames[[0, 0, 0]])))


def test_a_cine_that_stops_early_is_marked_and_not_smoothed_round(pipeline, phantom, result, tmp_path):
    whole = as_nifti(read(save(datasets(replace(phantom, phases=16, long_axes=())), tmp_path / "dicom")))
    nib.save(whole.slicer[..., :11], tmp_path / "open.nii")
    nib.save(whole, tmp_path / "closed.nii")
    assert read(tmp_path / "closed.nii").periodic
    early = pipeline(read(tmp_path / "open.nii"))
    assert "open_cycle" in codes(early)
    assert early.left_ventricle.edv_ml == pytest.approx(result.left_ventricle.edv_ml, rel=0.03)


def test_long_axes_that_miss_the_heart_are_flagged(pipeline, images, phantom, tmp_path):
    for image in without(images, stack(images)):
        move(image, 70 * phantom.axes[0] + 70 * phantom.axes[1] * 3)
    result = pipeline(read(save(images, tmp_path)))
    assert (codes(result), result.landmarks) == ({"long_axes_miss_stack"}, None)


def test_landmarks_away_from_the_stack_are_rejected(pipeline, images, phantom, tmp_path):
    for image in without(images, stack(images)):
        move(image, 75 * phantom.axes[2])
    result = pipeline(read(save(images, tmp_path)))
    assert (codes(result), result.landmarks) == ({"landmarks_rejected"}, None)


@pytest.mark.parametrize(("kept", "code"), [(slice(0, 70), "apex_not_covered"), (slice(80, 140), "base_not_covered")])
@pytest.mark.parametrize("long_axes", [True, False])
def test_a_short_stack_is_flagged(kept, code, long_axes, pipeline, images, tmp_path):
    assert code in codes(pipeline(read(save(images[kept] + images[140:] * long_axes, tmp_path))))


@pytest.mark.parametrize("fill", [np.zeros, np.random.default_rng(0).random], ids=["blank", "noise"])
def test_images_without_a_heart_are_refused(fill, pipeline, clean):
    with pytest.raises(InputError, match="No left ventricle"):
        pipeline(with_frames(clean, lambda frames: fill(frames.shape).astype(np.float32)))


def test_a_ventricle_that_is_lost_on_a_closer_look_is_refused(pipeline, result, monkeypatch):
    lost = replace(result.contours, shares=0 * result.contours.shares)
    monkeypatch.setattr(pipeline, "segment", lambda study: replace(result.segmentation, contours=lost))
    with pytest.raises(InputError, match="No left ventricle"):
        pipeline(result.study)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("method", METHODS)
def test_the_gpu_agrees_with_the_cpu(method, clean):
    on_gpu, on_cpu = (Pipeline(method=method, device=device)(clean).left_ventricle for device in ("cuda", "cpu"))
    assert on_gpu.volume_curve_ml == pytest.approx(on_cpu.volume_curve_ml, rel=0.005)


def with_long_axis_frames(study, change):
    return replace(study, long_axis=tuple(replace(cine, frames=change(cine.frames)) for cine in study.long_axis))


@pytest.mark.parametrize(
    "spoil",
    [lambda frames: np.roll(frames, 4, axis=0), lambda frames: frames * ~np.isin(range(10), (3, 4))[:, None, None]],
    ids=["out of step", "blank frames"],
)
def test_spoilt_long_axes_are_flagged_and_change_no_number(spoil, clean):
    result = Pipeline(method="unet", volume_rule="trapezoid", device="cpu")(with_long_axis_frames(clean, spoil))
    assert codes(result) & {"doubtful_mitral_plane", "landmarks_rejected"}
    assert result.left_ventricle == measure(clean, result.contours, None, trapezoid)[0]
    assert result.mitral_plane is None or result.mitral_plane.without_plane == measure(clean, result.contours)[0]


def test_a_stack_one_slice_short_of_the_plane_is_flagged(pipeline, images, tmp_path):
    assert "base_not_covered" in codes(pipeline(read(save(images[20:], tmp_path))))
