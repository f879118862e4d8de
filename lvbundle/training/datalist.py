"""Datalists as labelled 2D examples. `docs/datalists.md` describes the format."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lvbundle.datalists.entries import Entry, is_long_axis, read_entries, read_picture
from lvbundle.datalists.leaks import refuse_leaks
from lvbundle.errors import InputError
from lvbundle.io.label_order import OUR_ORDER, anatomical_order
from lvbundle.io.nifti import SPACING_TOLERANCE, Volume, read_volume
from lvbundle.networks.inputs import HEART_RADIUS_MM, heart_radius_mm, neighbour_indices
from lvbundle.study import CAVITY, MYOCARDIUM, RIGHT_VENTRICLE
from lvbundle.training.example import Example
from lvbundle.training.mask_landmarks import landmarks_from_mask
from lvbundle.transforms import FirstHarmonic

TYPICAL_EPI_TO_ENDO = 1.28
"""Sizes a heart whose myocardium is not labelled."""
END_SLICE_WEIGHT = 3.0
"""The first and last slices of the ventricle, and those beyond, are few and hold most of the error."""
AXES = ("short", "long")


@dataclass(frozen=True, eq=False)
class Source:
    """A datalist, and how to use it."""

    datalist: str
    weight: float = 1.0
    """How often its images are drawn, relative to those of other sources."""
    atrial_weight: float = 1.0
    """How much more often again to draw the few slices above the base."""
    label_margin_px: float = 0.0
    """How much wider than the true boundary its masks are."""
    validation_share: float = 0.0
    """The share of its training subjects to validate on instead."""
    without: Collection[str] = ()
    """Subjects to leave out."""


def read_examples(
    sources: Sequence[Mapping[str, Any]], split: str, data_dir: str | Path = ".", axes: Collection[str] = AXES
) -> list[Example]:
    """Every image of these axes in one split of the sources' datalists. For training, no split may share a person."""
    listed = [(source := Source(**settings), Path(str(data_dir), source.datalist)) for settings in sources]
    placed = [(source, path, *each) for source, path in listed for each in _entries(path, source)]
    if split == "training":
        refuse_leaks(each[1:] for each in placed)
    subjects = defaultdict(list)
    for source, path, name, entry in placed:
        if name == split and ("long" if is_long_axis(entry) else "short") in axes:
            if not {"image", "label"} <= entry.keys():
                raise InputError(f"An entry of {entry['subject']} in {path} lacks its image or its label; add it.")
            subjects[source, path.parent, (str(entry["subject"]), str(entry.get("scan"))), is_long_axis(entry)].append(
                entry
            )
    examples: list[Example] = []
    for (source, folder, _, long_axis), entries in subjects.items():
        if long_axis:
            examples += (_long_axis(entry, folder, source) for entry in entries)
        else:
            examples += _short_axis(entries, folder, source)
    if not examples:
        raise InputError(f"The datalists have no {split} images of the {' or '.join(axes)} axis; add a subject there.")
    return examples


def _entries(path: Path, source: Source) -> Iterator[tuple[str, Entry]]:
    for name, entries in read_entries(path).items():
        for entry in entries:
            subject = str(entry["subject"])
            set_aside = name == "training" and zlib.crc32(subject.encode()) / 2**32 < source.validation_share
            if subject not in source.without:
                yield "validation" if set_aside else name, entry


def _long_axis(entry: Entry, folder: Path, source: Source) -> Example:
    image, label = (read_picture(folder / entry[key]) for key in ("image", "label"))
    pixel_mm = float(entry["approximate_spacing_mm"])
    points_mm = torch.tensor(landmarks_from_mask(label > 0) * pixel_mm).float()
    landmarks_mm = torch.stack([points_mm[:2].mean(dim=0), points_mm[2]])
    return Example(
        image=torch.tensor(image),
        pixel_mm=(pixel_mm, pixel_mm),
        centre_mm=landmarks_mm.mean(dim=0),
        view_centre_mm=landmarks_mm.mean(dim=0),
        heart_radius_mm=0.4 * float(torch.dist(*landmarks_mm)),
        weight=source.weight,
        label=torch.tensor(label > 0),
        landmarks_mm=landmarks_mm,
        mitral_points_mm=points_mm[:2],
    )


def _stack(entry: Entry, folder: Path) -> tuple[Volume, Tensor, Tensor]:
    """The label's file, then the image and the label as [slice, x, y]."""
    image, volume = (read_volume(folder / entry[key]) for key in ("image", "label"))
    label = volume.voxels[:, 0].round().astype(np.uint8)
    if (order := anatomical_order(label)) and order != OUR_ORDER:
        raise InputError(
            f"In {entry['label']} label {order[1]} rings label {order[0]}, but the cavity must be 1 and the "
            "myocardium 2; renumber it, or let `lvbundle datalist` convert the data set."
        )
    if volume.voxels.shape[1] > 1 or image.voxels.shape != volume.voxels.shape or not (label == CAVITY).any():
        raise InputError(f"{entry['label']} must be 3D, have its image's shape, and mark the cavity with 1.")
    return volume, torch.tensor(image.voxels[:, 0]), torch.tensor(label)


def _short_axis(entries: list[Entry], folder: Path, source: Source) -> Iterator[Example]:
    """A subject's slices, in all its labelled phases."""
    volumes, images, labels = map(list, zip(*(_stack(entry, folder) for entry in entries), strict=True))
    pixel_mm = volumes[0].plane(0).pixel_mm
    if not np.allclose([volume.plane(0).pixel_mm for volume in volumes], pixel_mm, rtol=SPACING_TOLERANCE):
        raise InputError(f'The stacks of {entries[0]["subject"]} differ in pixel size; tell scans apart with "scan".')

    def radii_mm(masks: Tensor) -> Tensor:
        return (masks.sum(dim=(1, 2)) * pixel_mm[0] * pixel_mm[1] / torch.pi).sqrt()

    ventricles = [(label == CAVITY) | (label == MYOCARDIUM) for label in labels]
    size_mm = max(
        heart_radius_mm(radii_mm(ventricle).numpy()) * (1 if (label == MYOCARDIUM).any() else TYPICAL_EPI_TO_ENDO)
        for label, ventricle in zip(labels, ventricles, strict=True)
    )
    pairs = _pairs(entries, images)
    harmonics = _harmonics(pairs, (folder / entries[0]["image"]).with_name("harmonic.nii.gz"))
    has_right_ventricle = any((label == RIGHT_VENTRICLE).any() for label in labels)

    for phase, (entry, image, label, ventricle) in enumerate(zip(entries, images, labels, ventricles, strict=True)):
        outer_mm, inner_mm = radii_mm(ventricle), radii_mm(label == CAVITY)
        first, last = outer_mm.nonzero()[[0, -1], 0].tolist()
        base = first if outer_mm[first] > outer_mm[last] else last
        numbers = entry.get("slices", range(len(image)))
        step_mm = volumes[phase].spacing_mm[2] * HEART_RADIUS_MM / size_mm
        neighbours = neighbour_indices(np.array(numbers) * (step_mm if base == first else -step_mm))
        labelled = label.any(dim=0).nonzero()
        view_centre_mm = (labelled.amin(dim=0) + labelled.amax(dim=0)) / 2 * torch.tensor(pixel_mm)
        for index, number in enumerate(numbers):
            nearest = int(min(outer_mm.nonzero()[:, 0], key=lambda other: abs(int(other) - index)))
            region = label[nearest] == CAVITY if inner_mm[nearest] > 0 else ventricle[nearest]
            atrial = nearest == base != index
            yield Example(
                image=image[index],
                pixel_mm=pixel_mm,
                centre_mm=region.nonzero().float().mean(dim=0) * torch.tensor(pixel_mm),
                view_centre_mm=view_centre_mm,
                heart_radius_mm=size_mm,
                weight=source.weight
                * (1.0 if first < index < last else END_SLICE_WEIGHT)
                * source.atrial_weight**atrial,
                harmonics=harmonics.get(number, ()),
                neighbour=image[neighbours[index]],
                partner=pairs[number][1 - phase] if number in pairs else None,
                label=label[index],
                has_ventricle=nearest == index,
                has_right_ventricle=has_right_ventricle,
                has_myocardium=bool((label[index] == MYOCARDIUM).any()),
                basal=abs(index - base) <= 1,
                margin_px=source.label_margin_px,
                endo_radius_mm=float(inner_mm[nearest]),
                outer_radius_mm=float(outer_mm[nearest]),
            )


def _pairs(entries: list[Entry], images: list[Tensor]) -> dict[int, Tensor]:
    """[phase, x, y] by slice number, for the slices that two phases are known to share."""
    if len(entries) != 2 or (images[0].shape != images[1].shape and "slices" not in entries[0]):
        return {}
    first, second = (
        dict(zip(entry.get("slices", range(len(image))), image, strict=True))
        for entry, image in zip(entries, images, strict=True)
    )
    return {number: torch.stack([first[number], second[number]]) for number in first.keys() & second.keys()}


def _harmonics(pairs: dict[int, Tensor], path: Path) -> dict[int, tuple[Tensor, ...]]:
    true = torch.tensor(read_volume(path).voxels[:, 0]) if pairs and path.exists() else None
    harmonics: dict[int, tuple[Tensor, ...]] = {}
    for number, pair in pairs.items():
        stand_in = FirstHarmonic()(pair)[0]
        harmonics[number] = (stand_in,)
        if true is not None and (true[number] >= 0).any():
            # A sine's amplitude is half its swing, which fills in where the harmonic is unknown.
            harmonics[number] += (torch.where(true[number] >= 0, true[number], stand_in / 2),)
    return harmonics
