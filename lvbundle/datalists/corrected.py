"""This product's results whose masks someone has corrected. The rest is model-labelled, and teaches nothing new."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lvbundle.datalists.subjects import Found, Labelled, Phase, Unwanted
from lvbundle.errors import InputError
from lvbundle.fingerprint import fingerprint
from lvbundle.io.case_files import IMAGE, MASK
from lvbundle.io.cases import IMAGE_SUFFIXES
from lvbundle.io.corrections import Corrections, is_untouched
from lvbundle.io.label_values import LabelValues
from lvbundle.io.masks import read_mask
from lvbundle.io.output_folder import Manifest
from lvbundle.io.stored_case import read_case, read_results
from lvbundle.raster import image_stack

UNCORRECTED = "Its mask has not been corrected. If it was reviewed and accepted, add --accept-unedited."
KEPT = re.compile(r"(.+)\.kept-(\d+)")


@dataclass(frozen=True)
class CorrectedResults:
    values: LabelValues
    accept_unedited: bool = False

    def subjects(self, folders: Iterable[Path], image_files: Sequence[Path]) -> Iterator[Found]:
        """One for each study. A second analysis moves a corrected case to CASE.kept-1, so it may have many folders."""
        untouched = {folder: is_untouched(folder) for folder in folders}
        studies = defaultdict(list)
        for folder in sorted(untouched, key=lambda folder: (untouched[folder], _age(folder))):
            studies[_study_of(folder)].append(folder)
        names = {study: _case_name(members[0]) for study, members in studies.items()}
        namesakes = Counter(name.casefold() for name in names.values())
        for study, members in studies.items():
            name = names[study] + f"-{study[:6]}" * (namesakes[names[study].casefold()] > 1)
            touched = [folder for folder in members if not untouched[folder]]
            yield Found(name, members[0], partial(self._latest, touched, min(members, key=_age), image_files))

    def _latest(self, touched: Sequence[Path], newest: Path, image_files: Sequence[Path]) -> Labelled:
        for folder in touched:
            if (corrections := self._read(folder, image_files)).phases:
                plain = folder == newest and len(touched) == 1
                return self._labelled(corrections, () if plain else (f"Its corrections are those in {folder}.",))
        if not self.accept_unedited:
            raise Unwanted(UNCORRECTED)
        return self._labelled(self._read(newest, image_files))

    def _read(self, folder: Path, image_files: Sequence[Path]) -> Corrections:
        case = read_case(folder, _image_of(folder, image_files))
        study = case.result.study
        return Corrections(case, read_mask(folder / MASK, study.grid, study.phases, self.values))

    def _labelled(self, corrections: Corrections, notes: tuple[str, ...] = ()) -> Labelled:
        study, labels = corrections.case.result.study, corrections.labels(with_ends=self.accept_unedited)
        images, slices = image_stack(study).transpose(2, 3, 0, 1), list(study.grid.slice_indices)
        kept = slices if len(slices) < len(images) else None  # The mask has an empty slice for each gap.
        phases = []
        for name, phase in corrections.ends(labels).items():
            facts = {"labelled_by": corrections.labelled_by(phase)}
            phases.append(Phase(name, images[:, phase], labels[phase].transpose(2, 0, 1), kept, facts))
        return Labelled(phases, study.grid.affine, images, notes)


def _age(folder: Path) -> tuple[bool, int]:
    """The live folder comes first, and then the kept ones from the last to the first."""
    kept = KEPT.fullmatch(folder.name)
    return (True, -int(kept[2])) if kept else (False, 0)


def _case_name(folder: Path) -> str:
    with suppress(InputError):  # It is reported when the case is read.
        name = str(read_results(folder).get("case", ""))
        if re.fullmatch(r"[^./][^/]*", name):  # It is to name a folder.
            return name
    return folder.name


def _study_of(folder: Path) -> str:
    """A hash. A copy may have lost the manifest, which is a hidden file."""
    manifest = Manifest.of(folder)
    return (manifest and manifest.study) or fingerprint(str(folder.parent), _case_name(folder))


def _image_of(folder: Path, files: Sequence[Path]) -> Path:
    """Older results of an image file have no copy of it."""
    if (folder / IMAGE).exists():
        return folder / IMAGE
    name = read_results(folder)["case"]
    names = {name + suffix for suffix in IMAGE_SUFFIXES}
    paths = {path for path in files if path.name in names}
    if len(paths) != 1:
        raise InputError(f"It has no {IMAGE}; give --images a folder with the one analysed file named {name}.")
    return paths.pop()
