import json
import os
import re
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import torch
from ignite.engine import Events
from monai.bundle import ConfigWorkflow
from PIL import Image
from scipy.ndimage import binary_erosion

from lvbundle import InputError, Pipeline
from lvbundle.bundle_command import input_error_behind
from lvbundle.cli import main
from lvbundle.networks import load_networks
from lvbundle.networks.inputs import CROP, POLAR, neighbour_indices
from lvbundle.networks.maps import peak_points
from lvbundle.networks.weights import REGRESSION_NETS, UNETS, read_weights
from lvbundle.options import BUNDLE_ROOT, SHIPPED_WEIGHTS
from lvbundle.raster import image_stack, label_map
from lvbundle.training import (
    Augmentation,
    BoundaryBatches,
    CentreBatches,
    LandmarkBatches,
    MitralMapBatches,
    PartialLabelLoss,
    RegressionLoss,
    ShortAxisMapBatches,
    read_examples,
    taught_examples,
)
from lvbundle.training.mask_landmarks import landmarks_from_mask
from lvbundle.training.site import taught_networks

QUIET = Augmentation(noise_sd=(0, 0), mask_probability=0, stretch=0.1)


def long_axis_mask(phantom, plane):
    pixels_mm = np.moveaxis(np.indices(plane.shape), 0, -1) * plane.pixel_mm
    lateral, anterior, depth = np.moveaxis(phantom.to_heart(plane.to_patient(pixels_mm)), -1, 0)
    return (np.hypot(lateral, anterior) < phantom.walls(0)[0].radius_at(depth)) & (depth > 0)


@pytest.fixture(scope="module")
def site(phantom, clean, tmp_path_factory):
    """A folder with a short-axis and a long-axis datalist, made from the phantom."""
    folder = tmp_path_factory.mktemp("site")
    images, labels = image_stack(clean), label_map(clean, phantom.true_contours(clean))
    cine, short, long = clean.long_axis[0], {}, {}
    Image.fromarray(long_axis_mask(phantom, cine.plane).T).save(folder / "label.png")
    for split, phases in {"training": (0, 4), "validation": (1, 5)}.items():
        short[split] = [{"subject": split, "image": f"image{n}.nii", "label": f"label{n}.nii"} for n in phases]
        for phase, entry in zip(phases, short[split], strict=True):
            for key, voxels in {"image": images, "label": labels}.items():
                nib.save(nib.Nifti1Image(voxels[..., phase], clean.grid.affine), folder / entry[key])
        Image.fromarray((cine.frames[phases[0]].T / 3).astype(np.uint8)).save(folder / f"{split}.png")
        long[split] = [{"subject": split, "image": f"{split}.png", "label": "label.png", "approximate_spacing_mm": 1.9}]
    for name, splits in {"short": short, "long": long}.items():
        (folder / f"{name}.json").write_text(json.dumps(splits))
    return folder


def workflow(site, out, configs=("train",), **overrides):
    settings = {
        "dataset_dir": str(site),
        "output_dir": str(out),
        "short_axis_sources": [{"datalist": "short.json"}, {"datalist": "long.json"}],
        "stack_sources": [{"datalist": "short.json"}],
        "long_axis_sources": [{"datalist": "long.json"}],
        "epochs": 2,
        "steps_per_epoch": 3,
        "validation_steps": 1,
        "batch_size": 4,
        "num_workers": 0,
    }
    files = [str(BUNDLE_ROOT / "configs" / f"{name}.json") for name in configs]
    flow = ConfigWorkflow(files, workflow_type="train", logging_file=False, **{**settings, **overrides})
    flow.initialize()
    return flow


def same_weights(*folders):
    one, other = (read_weights(folder / "model.pt") for folder in folders)
    return one.keys() == other.keys() and all(torch.equal(one[key], other[key]) for key in one)


def train(*datalists_and_options, out, steps=2):
    short = ["--epochs", 1, "--steps-per-epoch", steps, "--batch-size", 2, "--device", "cpu", "--num-workers", 0]
    return main(["train", *map(str, (*datalists_and_options, "-o", out, *short))])


@pytest.fixture
def quick_validation(monkeypatch):
    """The command has no option for it, and it would take most of these tests' time."""
    small = {"validation_steps": 1, "validate::dataloader::batch_size": 2}
    monkeypatch.setattr("lvbundle.training.site.ConfigWorkflow", partial(ConfigWorkflow, **small))


@pytest.mark.parametrize("configs", [("train",), ("train", "train_paper")])
@pytest.mark.parametrize("network", [*REGRESSION_NETS, *UNETS])
def test_training_replaces_one_network_and_logs_its_validation(network, configs, site, tmp_path):
    workflow(site, tmp_path, configs, network=network, steps_per_epoch=2, batch_size=2).run()
    trained, shipped = load_networks(tmp_path / "model.pt"), load_networks(SHIPPED_WEIGHTS)
    for name, each in shipped.named_children():
        assert torch.equal(getattr(trained, name).output.bias, each.output.bias) == (name != network)
    assert len(re.findall(r"validation \w*error\w* \d", (tmp_path / f"{network}.log").read_text())) == 2


@pytest.mark.parametrize("network", ["mb", "sa", "la"])
def test_training_lowers_the_loss(network, site, tmp_path):
    workflow(site, tmp_path, network=network, epochs=3, steps_per_epoch=25).run()
    losses = list(map(float, re.findall(r"loss ([\d.]+)", (tmp_path / f"{network}.log").read_text())))
    assert losses[-1] < losses[0] * 0.7


def test_an_interrupted_run_resumes_to_the_weights_of_an_unbroken_one_whoever_makes_the_batches(site, tmp_path):
    def kill():
        raise KeyboardInterrupt

    workflow(site, tmp_path / "unbroken", device="cpu").run()
    killed = workflow(site, tmp_path / "resumed", device="cpu")
    killed.trainer.add_event_handler(Events.ITERATION_COMPLETED(once=5), kill)
    with pytest.raises(KeyboardInterrupt):
        killed.run()
    workflow(site, tmp_path / "resumed", device="cpu", num_workers=1).run()
    assert same_weights(tmp_path / "unbroken", tmp_path / "resumed")
    assert len((tmp_path / "resumed" / "mb.log").read_text().splitlines()) == 2


def test_two_runs_with_one_seed_agree_and_another_seed_differs(site, tmp_path, quick_validation):
    for run, seed in {"one": 1, "again": 1, "other": 2}.items():
        assert train(site / "short.json", "--from-scratch", "--networks", "sa", "--seed", seed, out=tmp_path / run) == 0
    assert same_weights(tmp_path / "one", tmp_path / "again")
    assert not same_weights(tmp_path / "one", tmp_path / "other")


def test_a_run_is_not_resumed_once_its_settings_or_labels_have_changed(site, tmp_path, capsys, quick_validation):
    mended = shutil.copytree(site, tmp_path / "mended")
    run = partial(train, mended / "short.json", "--networks", "mb", out=tmp_path / "out")
    assert (run(), run(), run(steps=3)) == (0, 0, 2)
    assert "other settings (steps)" in capsys.readouterr().err
    label = nib.load(site / "label0.nii")
    nib.save(nib.Nifti1Image(np.roll(label.dataobj, 1, axis=0), label.affine), mended / "label0.nii")
    assert run() == 2
    assert "(images or labels)" in capsys.readouterr().err


def test_a_checkpoint_that_cannot_be_resumed_is_refused_in_one_line_and_kept(site, tmp_path, capsys, quick_validation):
    run, path = partial(train, site / "short.json", "--networks", "mb", out=tmp_path), tmp_path / "mb_checkpoint.pt"
    assert run() == 0
    saved, whole = read_weights(path), path.read_bytes()
    adam = torch.optim.Adam([torch.zeros(1)]).state_dict()
    for spoil, message in [
        (lambda: torch.save({**saved, "plan": str(saved["plan"])}, path), "another version"),  # As 0.2.0 kept it.
        (lambda: torch.save({**saved, "optimizer": adam}, path), "another optimiser"),
        (lambda: shutil.copy(tmp_path / "model.pt", path), "cannot be resumed"),
        (lambda: path.write_bytes(whole[: len(whole) // 2]), "is damaged"),
    ]:
        spoil()
        before, _ = path.read_bytes(), capsys.readouterr()
        assert (run(), path.read_bytes() == before) == (2, True)
        (line,) = capsys.readouterr().err.splitlines()
        assert all(part in line for part in (str(path), message, "choose another output folder"))


def test_fine_tuning_moves_the_outlining_networks_a_little_and_keeps_their_statistics(site, tmp_path, quick_validation):
    assert train(site / "short.json", out=tmp_path) == 0
    tuned, shipped = read_weights(tmp_path / "model.pt"), read_weights(SHIPPED_WEIGHTS)
    moved = [key for key in shipped if not torch.equal(tuned[key], shipped[key])]
    assert {key.split(".")[0] for key in moved} == {"mb", "sa", "sa_fine"}
    assert not [key for key in moved if "running" in key]
    assert max((tuned[key] - shipped[key]).abs().max() for key in moved) < 0.01
    assert Pipeline(tmp_path / "model.pt").provenance.method == "combined"


def test_fine_tuning_learns_a_drawing_habit(data, tmp_path):
    """The habit is simulated: the cavity is drawn a pixel farther in."""
    listed = json.loads((data / "acdc" / "datalist.json").read_bytes())
    splits = {split: listed[split][:2] for split in ("training", "validation")}
    for entry in (*splits["training"], *splits["validation"]):
        file = nib.load(data / "acdc" / entry["label"])
        labels = np.asarray(file.dataobj)
        labels[(labels == 1) & ~binary_erosion(labels == 1, np.ones((3, 3, 1)))] = 2
        entry.update(image=str(data / "acdc" / entry["image"]), label=entry["label"].replace("/", "_"))
        nib.save(nib.Nifti1Image(labels, file.affine, file.header), tmp_path / entry["label"])
    (tmp_path / "habit.json").write_text(json.dumps(splits))
    settings = {"short_axis_sources": [{"datalist": "habit.json"}], "epochs": 1, "steps_per_epoch": 20}
    workflow(tmp_path, tmp_path, ("train", "train_fine_tune"), **settings).run()
    before, after = map(float, re.findall(r"error_mm ([\d.]+)", (tmp_path / "mb.log").read_text()))
    assert after < 0.8 * before


def test_training_from_scratch_gives_every_network_and_no_shipped_tensor(site, tmp_path, quick_validation):
    assert train(site / "short.json", site / "long.json", "--from-scratch", out=tmp_path) == 0
    own, shipped = read_weights(tmp_path / "model.pt"), read_weights(SHIPPED_WEIGHTS)
    assert dict(load_networks(tmp_path / "model.pt").named_children()).keys() == {*REGRESSION_NETS, *UNETS}
    assert {key for key in own if torch.equal(own[key], shipped[key])} == {f"{n}.output_scale" for n in REGRESSION_NETS}


def test_a_subject_to_leave_out_must_be_in_a_datalist(site, tmp_path, capsys):
    subject = json.loads((site / "short.json").read_bytes())["training"][0]["subject"]
    assert train(site / "long.json", site / "short.json", "--without", subject, "n0body", out=tmp_path / "out") == 2
    assert "--without names 'n0body'" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_without_long_axis_labels_the_long_axis_networks_are_left_out(site):
    assert taught_networks([site / "short.json"], None) == ["ctr", "mb", "sa", "sa_fine"]


@pytest.mark.parametrize("method", ["combined", "regression"])
def test_weights_without_the_long_axis_networks_analyse_the_stack_alone(method, clean, tmp_path):
    state = {key: value for key, value in read_weights(SHIPPED_WEIGHTS).items() if not key.startswith(("lm.", "la."))}
    torch.save(state, tmp_path / "model.pt")
    cines = [
        tuple(replace(cine, frames=cine.frames[:1]) for cine in each) for each in (clean.short_axis, clean.long_axis)
    ]
    result = Pipeline(tmp_path / "model.pt", method=method)(replace(clean, short_axis=cines[0], long_axis=cines[1]))
    assert (result.landmarks, result.left_ventricle.mass_g > 50) == (None, True)
    assert all("no network for long axes" in series.reason for series in result.series[1:])


def test_shipped_networks_never_enter_in_silence(site, tmp_path, caplog, capsys, quick_validation):
    workflow(site, tmp_path, epochs=1).run()
    assert "holds the shipped lm, ctr, sa, sa_fine, la" in caplog.text
    assert train(site / "short.json", "--from-scratch", "--networks", "ctr", out=tmp_path) == 2
    assert "may come from the shipped" in capsys.readouterr().err
    with pytest.raises(RuntimeError) as wrapped:
        workflow(site, tmp_path / "new", base_weights="misspelt.pt").run()
    assert "misspelt.pt is missing" in str(input_error_behind(wrapped.value))


@pytest.mark.parametrize("in_place", [False, True])
def test_a_users_own_weights_are_not_overwritten(in_place, site, tmp_path):
    state = read_weights(SHIPPED_WEIGHTS)
    state["mb.output.bias"] += 1
    torch.save(state, tmp_path / "model.pt")
    start = ["--weights", tmp_path / "model.pt"] if in_place else []
    assert train(site / "short.json", *start, out=tmp_path) == 2
    assert torch.equal(read_weights(tmp_path / "model.pt")["mb.output.bias"], state["mb.output.bias"])


def test_from_random_weights_a_class_without_labels_is_taught_as_absent_or_refused(site):
    examples = read_examples([{"datalist": "short.json"}], "training", site)
    assert all(example.has_right_ventricle for example in taught_examples("sa", examples))
    with pytest.raises(InputError, match="mass cannot be learnt"):
        taught_examples("mb", [replace(example, has_myocardium=False) for example in examples])


def test_two_processes_share_the_batches_agree_write_once_and_resume(site, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    subprocess.run(
        [*torchrun, f"--master-port={port}", Path(__file__).with_name("two_processes.py"), site, tmp_path],
        env={**os.environ, "GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1], "OMP_NUM_THREADS": "1"},
        check=True,
        timeout=600,
    )
    first, second = (torch.load(tmp_path / f"process{rank}.pt") for rank in (0, 1))
    assert first["batches"].shape[:2] == (6, 2)
    assert not any(torch.equal(one, other) for one in first["batches"] for other in second["batches"])
    torch.testing.assert_close(first["weights"], second["weights"], rtol=0, atol=0)
    assert (first["writes"] > 0, second["writes"]) == (True, 0)
    assert same_weights(tmp_path / "unbroken", tmp_path / "resumed")
    assert len((tmp_path / "resumed" / "mb.log").read_text().splitlines()) == 2


def test_the_training_config_has_every_required_property_even_without_data(tmp_path):
    assert workflow(tmp_path / "no data", tmp_path / "out").check_properties() == []
    assert not any(tmp_path.iterdir())


def test_a_subject_in_two_splits_is_refused(tmp_path):
    (tmp_path / "list.json").write_text(json.dumps({"training": [{"subject": "a"}], "test": [{"subject": "a"}]}))
    with pytest.raises(InputError, match="both training and test"):
        read_examples([{"datalist": "list.json"}], "training", tmp_path)


@pytest.mark.parametrize(("subject", "message"), [("Training", "rename one"), ("alias", "have the same image")])
def test_a_person_in_another_datalists_test_split_is_refused_under_any_name(subject, message, site, tmp_path):
    image = nib.load(site / "image4.nii")
    nib.save(nib.Nifti1Image(image.get_fdata()[::-1, :, 2:6], image.affine), tmp_path / "copy.nii.gz")
    (tmp_path / "other.json").write_text(json.dumps({"test": [{"subject": subject, "image": "copy.nii.gz"}]}))
    own, other = {"datalist": site / "short.json"}, {"datalist": tmp_path / "other.json"}
    with pytest.raises(InputError, match=message):
        read_examples([own, other], "training")
    assert read_examples([own, {**other, "without": [subject]}], "training")


def test_labels_in_acdcs_order_are_refused(site, tmp_path):
    copy = shutil.copytree(site, tmp_path / "copy")
    label = nib.load(site / "label0.nii")
    nib.save(nib.Nifti1Image(np.uint8([0, 3, 2, 1])[np.asarray(label.dataobj)], label.affine), copy / "label0.nii")
    with pytest.raises(InputError, match="label 2 rings label 3"):
        read_examples([{"datalist": "short.json"}], "training", copy)


def test_landmarks_come_from_a_masks_straight_edge(phantom):
    plane = phantom.long_axis_planes["4CH"]
    found = plane.to_patient(landmarks_from_mask(long_axis_mask(phantom, plane)) * plane.pixel_mm)
    true = [phantom.landmarks.mitral_centre_mm[0], phantom.landmarks.apex_mm[0]]
    assert np.linalg.norm([found[:2].mean(axis=0), found[2]] - np.array(true), axis=1).max() < 2
    assert np.linalg.norm(found[0] - found[1]) == pytest.approx(2 * phantom.walls(0)[0].radius_at(0), abs=4)


def brightness_at(images, points):
    nearest = (CROP.points.flatten(0, 1) - points[:, None]).norm(dim=-1).argmin(dim=1)
    return images[:, 0].flatten(1).gather(1, nearest[:, None])


def test_augmented_targets_stay_on_their_anatomy(site):
    torch.manual_seed(0)
    short, long = (read_examples([{"datalist": f"{name}.json"}], "training", site) for name in ("short", "long"))
    crops, maps = (batches(QUIET)([short[2]] * 16) for batches in (CentreBatches, BoundaryBatches))
    assert (brightness_at(crops["image"], crops["label"][:, :2]) > 1).all()
    assert (POLAR.radii_mm((maps["image"][:, 0] > 0).cummin(dim=1).values) - maps["label"][:, 0]).abs().mean() < 1
    views = LandmarkBatches(QUIET)(long * 16)
    assert (brightness_at(views["image"], views["label"][:, :2].lerp(views["label"][:, 2:], 0.92)) > 0.8).all()


def test_unknown_targets_add_nothing_to_the_loss():
    predicted = torch.tensor([[3.0, 50.0]], requires_grad=True)
    loss = RegressionLoss()(predicted, torch.tensor([[1.0, torch.nan]]))
    loss.backward()
    assert (loss.item(), predicted.grad.tolist()) == (4, [[4, 0]])


def test_augmented_maps_stay_on_their_anatomy(site):
    torch.manual_seed(0)
    vary = replace(QUIET, warp_mm=3, fold_probability=0.5)
    short, long = (read_examples([{"datalist": f"{name}.json"}], "training", site) for name in ("short", "long"))
    image, label = ShortAxisMapBatches(vary, 2.0, 3)([short[2]] * 8).values()
    assert image[:, 0][label[:, 0] > 0.9].min() > image[:, 0][label[:, 1] > 0.9].quantile(0.99)
    assert label[:, 2].isnan().all()  # These labels have no right ventricle.

    image, label = MitralMapBatches(vary)(long * 8).values()
    assert image[:, 0][label[:, 0] > 0.9].quantile(0.1) > 0.8
    points, _ = peak_points(label[:, 1:].clamp(min=1e-9).log(), CROP.points)
    assert (points[:, 0, 1] < points[:, 1, 1] - 30).all()


def test_a_slices_context_is_its_neighbour_towards_the_apex(site):
    examples = read_examples([{"datalist": "short.json"}], "training", site)
    assert torch.equal(examples[2].neighbour, examples[3].image)
    assert torch.equal(examples[2].partner, examples[len(examples) // 2 + 2].image)
    assert neighbour_indices(np.array([15.0, 10, 5, 0])).tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(("right_label", "punished"), [(torch.nan, False), (0.0, True)])
def test_a_class_without_labels_may_be_predicted_freely(right_label, punished):
    target = torch.tensor([0, 0, right_label, torch.nan]).view(1, 4, 1, 1).expand(1, 4, 8, 8)
    background, right = (20 * torch.eye(5)[value].view(1, 5, 1, 1).expand(1, 5, 8, 8) for value in (0, 3))
    assert (PartialLabelLoss()(right, target) > PartialLabelLoss()(background, target) + 0.01) == punished
