"""The layouts of ACDC, M&Ms and M&Ms-2, as their organisers give them out."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from lvbundle.datalists.subjects import Found, Labelled, Phase, Unwanted, checked_labels, official_split
from lvbundle.errors import InputError
from lvbundle.io.label_order import OUR_ORDER, Order
from lvbundle.io.masks import ends_among
from lvbundle.io.nifti import SPACING_TOLERANCE, Volume, read_volume

ACDC_ORDER: Order = (3, 2, 1)
ACDC_FACTS = {"Height": "height_cm", "Weight": "weight_kg"}
MMS_CINE = re.compile(r"(?P<code>.+)_sa\.nii(\.gz)?")
MMS2_ED = re.compile(r"(?P<code>\d+)_SA_ED\.nii(\.gz)?")
MMS2_LAST_TRAINING, MMS2_LAST_VALIDATION = 160, 200
"""Its subjects lie in one folder, numbered in the order of the splits."""


def challenge_subjects(source: Path, files: Sequence[Path]) -> Iterator[Found]:
    for path in files:
        folder, split = path.parent, official_split(path.parent, source)
        if path.name == "Info.cfg":
            yield Found(folder.name, folder, partial(_acdc, path), split)
        elif match := MMS_CINE.fullmatch(path.name):
            yield Found(match["code"], path, partial(_mms, folder / f"{match['code']}_sa"), split)
        elif match := MMS2_ED.fullmatch(path.name):
            stem, number = folder / f"{match['code']}_SA", int(match["code"])
            by_number = (
                "test" if number > MMS2_LAST_VALIDATION else "validation" if number > MMS2_LAST_TRAINING else None
            )
            load = partial(
                _two_phases, {name: Path(f"{stem}_{name}") for name in ("ED", "ES")}, f"{stem}_CINE", OUR_ORDER, {}
            )
            yield Found(match["code"], path, load, split or by_number)


def _acdc(info_path: Path) -> Labelled:
    stem = info_path.parent / info_path.parent.name
    info = dict(re.findall(r"^(\w+):\s*(\d+(?:\.\d+)?)\s*$", info_path.read_text("utf-8-sig", "replace"), re.MULTILINE))
    if not {"ED", "ES"} <= info.keys():
        raise InputError(f"{info_path} does not give the frames of ED and ES; copy it again.")
    frames = {name: Path(f"{stem}_frame{info[name].zfill(2)}") for name in ("ED", "ES")}
    facts = {ours: float(info[theirs]) for theirs, ours in ACDC_FACTS.items() if theirs in info}
    return _two_phases(frames, f"{stem}_4d", ACDC_ORDER, facts)


def _two_phases(stems: Mapping[str, Path], cine_stem: str, order: Order, facts: Mapping[str, object]) -> Labelled:
    """A file for each phase, and perhaps the whole cine."""
    pairs = {name: _pair(stem) for name, stem in stems.items()}
    first = pairs["ED"][0]
    phases, notes = [], tuple[str, ...]()
    for name, (image, label) in pairs.items():
        if image.voxels.shape != first.voxels.shape or image.voxels.shape[1] > 1:
            raise InputError(f"{stems[name].name} must be 3D, and have the shape of the other phase; copy it again.")
        labels, more = checked_labels(label.voxels[:, 0], order, f"{stems[name].name}_gt")
        phases.append(Phase(name, image.voxels[:, 0], labels, facts=facts))
        notes += more
    try:
        cine = read_volume(path).voxels if (path := _file(cine_stem)) else None
    except InputError as error:
        cine, notes = None, (*notes, f"Its cine is not used: {error}")
    fits = cine is not None and cine[:, :1].shape == first.voxels.shape
    return Labelled(phases, first.affine, cine if fits else None, notes)


def _mms(stem: Path) -> Labelled:
    """The mask is 4D too, and empty but for ED and ES."""
    image, label = _pair(stem)
    drawn = np.flatnonzero(label.voxels.any(axis=(0, 2, 3))).tolist()
    if not drawn:
        raise Unwanted("Its mask is empty.")
    checked = {phase: checked_labels(label.voxels[:, phase], OUR_ORDER, f"{stem.name}_gt") for phase in drawn}
    ends = ends_among({phase: labels for phase, (labels, _) in checked.items()})
    phases = [Phase(name, image.voxels[:, phase], checked[phase][0]) for name, phase in ends.items()]
    return Labelled(phases, image.affine, image.voxels, tuple(note for _, notes in checked.values() for note in notes))


def _pair(stem: Path) -> tuple[Volume, Volume]:
    """An image and its mask. They match voxel by voxel, whatever their headers say of position."""
    image_path, label_path = _file(stem), _file(f"{stem}_gt")
    if image_path is None:
        raise InputError(f"{stem}.nii.gz is missing; copy the subject's folder again.")
    if label_path is None:
        raise Unwanted(f"It has no {stem.name}_gt.nii.gz.")
    image, label = read_volume(image_path), read_volume(label_path)
    alike = (image.voxels.shape, image.file_axes) == (label.voxels.shape, label.file_axes)
    if not (alike and np.allclose(image.spacing_mm, label.spacing_mm, rtol=SPACING_TOLERANCE)):
        raise InputError(f"{label_path.name} and its image differ in shape or voxel size; copy both again.")
    return image, label


def _file(stem: str | Path) -> Path | None:
    return next((path for suffix in (".nii.gz", ".nii") if (path := Path(f"{stem}{suffix}")).is_file()), None)
