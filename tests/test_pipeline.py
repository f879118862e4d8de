"""The shipped networks on the phantom."""

from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
import torch
from exports import as_nifti, move, read, save, stack, transpose, without

from lvbundle import InputError, Pipeline
from lvbundle.options import METHODS
from lvbundle.phantom import datasets
from lvbundle.raster import label_map


def with_frames(study, change):
    cines = tuple(replace(cine, frames=change(cine.frames)) for cine in study.short_axis)
    return replace(study, short_axis=cines, long_axis=())


def codes(result):
    return {flag.code for flag in result.quality.flags}


def test_the_phantom_is_measured_roughly_right(result, phantom):
    curve = phantom.volume_curve_ml
    assert result.left_ventricle.edv_ml == pytest.approx(max(curve), rel=0.12)
    assert result.left_ventricle.ef_percent == pytest.approx(100 * (1 - min(curve) / max(curve)), abs=6)
    assert (result.phases.ed, result.phases.es, result.quality.status) == (0, 4, "ok")


def test_the_landmarks_are_near_the_phantoms(result, phantom):
    for name in ("mitral_centre_mm", "apex_mm"):
        errors = np.linalg.norm(getattr(result.landmarks, name) - getattr(phantom.landmarks, name), axis=1)
        assert errors.mean() < 8


def test_mask_curve_and_numbers_agree(result):
    measures, mask = result.left_ventricle, label_map(result.study, result.contours)
    voxel_ml = abs(np.linalg.det(result.study.grid.affine)) / 1000
    for phase, volume_ml in ((result.phases.ed, measures.edv_ml), (result.phases.es, measures.esv_ml)):
        assert measures.volume_curve_ml[phase] == volume_ml
        assert (mask[..., phase] == 1).sum() * voxel_ml == pytest.approx(volume_ml, rel=0.02)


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


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("method", METHODS)
def test_the_gpu_agrees_with_the_cpu(method, clean):
    on_gpu, on_cpu = (Pipeline(method=method, device=device)(clean).left_ventricle for device in ("cuda", "cpu"))
    assert on_gpu.volume_curve_ml == pytest.approx(on_cpu.volume_curve_ml, rel=0.005)
