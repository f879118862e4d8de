import json
import re
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
import torch
from ignite.engine import Events
from monai.bundle import ConfigWorkflow
from PIL import Image

from lvbundle import InputError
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
)
from lvbundle.training.mask_landmarks import landmarks_from_mask

QUIET = Augmentation(noise_sd=(0, 0), mask_probability=0, stretch=0.1)


def long_axis_mask(phantom, plane):
    pixels_mm = np.moveaxis(np.indices(plane.shape), 0, -1) * plane.pixel_mm
    lateral, anterior, depth = np.moveaxis(phantom.to_heart(plane.to_patient(pixels_mm)), -1, 0)
    return (np.hypot(lateral, anterior) < phantom.walls(0)[0].radius_at(depth)) & (depth > 0)


@pytest.fixture(scope="module")
def site(phantom, clean, tmp_path_factory):
    """A folder with a short-axis and a long-axis datalist, made from the phantom."""
    folder = tmp_path_factory.mktemp("site")
    volumes = {"image": image_stack(clean), "label": label_map(clean, phantom.true_contours(clean))}
    short = []
    for phase in (0, 4):
        short.append({key: f"{key}{phase}.nii" for key in volumes})
        for key, voxels in volumes.items():
            nib.save(nib.Nifti1Image(voxels[..., phase], clean.grid.affine), folder / short[-1][key])
    cine = clean.long_axis[0]
    Image.fromarray((cine.frames[0].T / 3).astype(np.uint8)).save(folder / "image.png")
    Image.fromarray(long_axis_mask(phantom, cine.plane).T).save(folder / "label.png")
    long = [{"image": "image.png", "label": "label.png", "approximate_spacing_mm": 1.9}]
    for name, entries in {"short": short, "long": long}.items():
        splits = {split: [{"subject": split, **entry} for entry in entries] for split in ("training", "validation")}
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
    }
    files = [str(BUNDLE_ROOT / "configs" / f"{name}.json") for name in configs]
    flow = ConfigWorkflow(files, workflow_type="train", logging_file=False, **{**settings, **overrides})
    flow.initialize()
    return flow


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


def test_an_interrupted_run_resumes_to_the_weights_of_an_unbroken_one(site, tmp_path):
    def kill():
        raise KeyboardInterrupt

    workflow(site, tmp_path / "unbroken", device="cpu").run()
    killed = workflow(site, tmp_path / "resumed", device="cpu")
    killed.trainer.add_event_handler(Events.ITERATION_COMPLETED(once=5), kill)
    with pytest.raises(KeyboardInterrupt):
        killed.run()
    workflow(site, tmp_path / "resumed", device="cpu").run()
    torch.testing.assert_close(*(read_weights(tmp_path / run / "model.pt") for run in ("unbroken", "resumed")))
    assert len((tmp_path / "resumed" / "mb.log").read_text().splitlines()) == 2


def test_a_checkpoint_of_other_settings_is_not_resumed(site, tmp_path):
    workflow(site, tmp_path).run()
    with pytest.raises(InputError, match="other settings"):
        workflow(site, tmp_path, epochs=3).trainer.run()


def test_the_training_config_has_every_required_property(site, tmp_path):
    assert workflow(site, tmp_path).check_properties() == []


def test_a_subject_in_two_splits_is_refused(tmp_path):
    (tmp_path / "list.json").write_text(json.dumps({"training": [{"subject": "a"}], "test": [{"subject": "a"}]}))
    with pytest.raises(InputError, match="both training and test"):
        read_examples([{"datalist": "list.json"}], "training", tmp_path)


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
