"""Sunnybrook contour files, each subject's with the DICOM folder or zip of its name."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from lvbundle.datalists.subjects import Found, Labelled, Phase, official_split
from lvbundle.errors import InputError
from lvbundle.io.cases import Cases
from lvbundle.io.contour_files import CONTOUR_NAME, IMAGE_NAME, drawn_labels, read_contours
from lvbundle.io.masks import ends_among
from lvbundle.io.table import read_table
from lvbundle.raster import image_stack
from lvbundle.study import CAVITY, MYOCARDIUM

NAMES_TABLE = "scd_patientdata.csv"
"""The Cardiac Atlas Project renamed the images' folders, but not the contours'."""


def sunnybrook_subjects(source: Path, files: Sequence[Path], image_files: Sequence[Path]) -> Iterator[Found]:
    """`image_files` are all the files among which the images may be."""
    folders = dict.fromkeys(_subject_folder(path) for path in files if CONTOUR_NAME.fullmatch(path.name))
    studies = _studies(image_files) if folders else {}
    for folder in folders:
        name = folder.name.removesuffix("_contours")
        split = official_split(folder, source) if folder.is_relative_to(source) else None
        yield Found(name, folder, partial(_labelled, folder, studies.get(_key(name), set())), split)


def _subject_folder(contour: Path) -> Path:
    return next((folder.parent for folder in contour.parents if folder.name == "contours-manual"), contour.parent)


def _key(name: str) -> str:
    """The data set writes both SC-HF-I-01 and SC-HF-I-1."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", name.casefold())


def _studies(files: Sequence[Path]) -> dict[str, set[Path]]:
    """The zips, and the folders with DICOM files at any depth, by name."""
    studies = defaultdict(set)
    for series in {path.parent for path in files if IMAGE_NAME.fullmatch(path.name)}:
        for folder in (series, *series.parents):
            studies[_key(folder.name)].add(folder)
    for path in files:
        if path.suffix.lower() == ".zip":
            studies[_key(path.stem)].add(path)
    for path in (path for path in files if path.name.lower() == NAMES_TABLE):
        table = read_table(path, ("patientid", "originalid"))
        for new, original in zip(table.texts("patientid"), table.texts("originalid"), strict=True):
            studies[_key(original)] |= studies[_key(new)]
    return studies


def _labelled(folder: Path, places: set[Path]) -> Labelled:
    outermost = sorted(place for place in places if places.isdisjoint(place.parents))
    if not outermost:
        raise InputError(
            f"No DICOM folder or zip has its name, or one that {NAMES_TABLE} gives it; add --images FOLDER."
        )
    cases = Cases(outermost)
    if len(outermost) > 1 or len(cases) > 1:
        raise InputError(f"There are several studies of its name, in {' and '.join(map(str, outermost))}; keep one.")
    study = cases[0].read()
    contours = read_contours(folder, study)
    counts = Counter(contour.phase for contour in contours if contour.kind == "endo")
    if not counts:
        raise InputError(f"{folder} has no icontour files; add the endocardial contours.")
    images, labels = (each.transpose(2, 3, 0, 1) for each in (image_stack(study), drawn_labels(contours, study)))
    ends = ends_among({phase: labels[:, phase] for phase, _ in counts.most_common(2)})
    phases = []
    for name, phase in ends.items():
        # A slice without a contour may hold ventricle all the same, so it is no example of a slice without.
        slices = np.flatnonzero((labels[:, phase] == CAVITY).any(axis=(1, 2))).tolist()
        walls = (labels[slices, phase] == MYOCARDIUM).any(axis=(1, 2)).tolist()
        phases.append(Phase(name, images[:, phase], labels[:, phase], slices, {"myocardium_labelled": walls}))
    others = sorted(counts.keys() - ends.values())
    notes = (f"The contours of the phases {others} are not used, only the two phases with most.",) if others else ()
    return Labelled(phases, study.grid.affine, images, notes)
