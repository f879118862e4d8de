"""Pairing the cases in some inputs with their references."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from lvbundle.errors import InputError
from lvbundle.evaluation.datalists import datalist_trials, drawn_phases
from lvbundle.evaluation.own_results import corrected_reference
from lvbundle.evaluation.tables import ReferenceTable, case_key, read_people, read_references
from lvbundle.evaluation.trial import Drawn, Person, Scan, Trial, Unscorable, unscorable
from lvbundle.io.cases import Case, Cases
from lvbundle.io.contour_files import contour_files, drawn_labels, read_contours
from lvbundle.io.corrections import is_own_mask
from lvbundle.io.label_values import LabelValues
from lvbundle.io.masks import MaskFolder, name_key, read_mask
from lvbundle.study import Study

Paired = tuple[list[Trial], list[str]]
"""The trials, and the references that belong to no case."""


class Trials(Sequence[Trial]):
    """A datalist's split, or studies with a folder or table of references. Nothing is read until first use."""

    def __init__(
        self,
        inputs: str | Path | Sequence[str | Path],
        reference: str | Path | None = None,
        *,
        split: str | None = None,
        labels: str | None = None,
        subjects: str | Path | None = None,
    ) -> None:
        self.cases, self.reference, self.subjects = Cases(inputs), Path(reference) if reference else None, subjects
        self.split, self.values = split, LabelValues.of(labels, "--reference-labels")

    def __len__(self) -> int:
        return len(self._paired[0])

    def __getitem__(self, index: int) -> Trial:  # type: ignore[override]
        return self._paired[0][index]

    @property
    def unmatched(self) -> list[str]:
        return self._paired[1]

    @cached_property
    def _paired(self) -> Paired:
        trials, unmatched = self._pair()
        if twice := [key for key, count in Counter(case_key(trial.name) for trial in trials).items() if count > 1]:
            raise InputError(f"Several cases go by the name {twice[0]}; rename all but one.")
        people = read_people(Path(self.subjects)) if self.subjects else {}
        keys = [case_key(trial.name) for trial in trials]
        if people and people.keys().isdisjoint(keys):
            raise InputError(f"{self.subjects} names none of the cases, such as {trials[0].name}; check its ids.")
        known = (people.get(key, Person()).filled_from(trial.person) for key, trial in zip(keys, trials, strict=True))
        return [replace(trial, person=person) for trial, person in zip(trials, known, strict=True)], unmatched

    def _pair(self) -> Paired:
        first, *others = self.cases.inputs
        if first.suffix.lower() == ".json":
            if others or self.reference:
                raise InputError(f"The datalist {first} names its own images and labels; give it alone.")
            return datalist_trials(first, str(self.split or "test"), self.values), []
        if self.reference is None or self.reference.suffix.lower() == ".json" or self.split:
            raise InputError("Give studies and a --reference folder or table, or else a datalist as the only input.")
        if self.reference.is_dir():
            return _with_folder(self.cases, MaskFolder(self.reference, self.values))
        return _with_table(self.cases, read_references(self.reference), self.reference)


def _refuse(message: str) -> list[Scan]:
    raise Unscorable(message)


def _no_match(reference: Path, cases: Cases) -> InputError:
    cases[0].read()  # Its own fault, such as a wrong path, is the likelier cause.
    return InputError(f"{reference} has no reference named like any of the cases, such as {cases[0].name}; check both.")


def _with_table(cases: Cases, table: ReferenceTable, path: Path) -> Paired:
    def scans(case: Case) -> list[Scan]:
        return [Scan(case.read(), files=(case.name,), mitral_centres_mm=table.mitral_centres_mm)]

    if table.mitral_centres_mm:
        if len(cases) > 1:
            raise InputError(f"{path} holds the points of one study, but there are {len(cases)}; give that one.")
        return [Trial(cases[0].name, partial(scans, cases[0]))], []
    keys, trials = [case_key(case.name) for case in cases], []
    if table.measures.keys().isdisjoint(keys):
        raise _no_match(path, cases)
    for key, case in zip(keys, cases, strict=True):
        measures = table.measures.get(key, {})
        if not measures:
            trials.append(Trial(case.name, partial(_refuse, f"{path.name} has no values for it; add them.")))
        elif measures.get("esv_ml", 0) >= measures.get("edv_ml", float("inf")):
            trials.append(
                Trial(case.name, partial(_refuse, f"In {path.name} its ESV is not below its EDV; mend that."))
            )
        else:
            trials.append(Trial(case.name, partial(scans, case), table.people[key], measures))
    return trials, sorted(table.measures.keys() - keys)


def _with_folder(cases: Cases, masks: MaskFolder) -> Paired:
    """A case's contours are in a subfolder of its name, or, if it is the only case, anywhere in the folder."""
    folder, keys = masks.path, {name_key(case.name) for case in cases}
    holders = {path.relative_to(folder).parts[0] for path in contour_files(folder)}
    contours = {name_key(name): folder / name for name in holders if (folder / name).is_dir()}
    if len(cases) == 1 and any((folder / name).is_file() for name in holders):
        contours = dict.fromkeys(keys, folder)
    if keys.isdisjoint(contours) and keys.isdisjoint(masks.files):
        raise _no_match(folder, cases)

    def scans(case: Case) -> list[Scan]:
        draw: Callable[[Study], tuple[Drawn, ...]]
        with unscorable():
            if (key := name_key(case.name)) in contours:
                draw = partial(_contoured, contours[key])
            elif path := masks.find([case.name]):
                draw = partial(_masked, path, masks.values)
            else:
                raise InputError(f"{folder} has no mask or contours of its name; add them.")
        study = case.read()
        with unscorable():
            return [Scan(study, draw(study), (case.name,))]

    used = {path.parent if path.parent != folder else path for key in keys for path in masks.files.get(key, [])}
    others = (path for paths in masks.files.values() for path in paths if path.name != "image.nii.gz")
    idle = {path for path in others if used.isdisjoint((path, path.parent))}
    idle |= {path for key, path in contours.items() if key not in keys}
    unmatched = sorted(path.relative_to(folder).as_posix() for path in idle)
    return [Trial(case.name, partial(scans, case)) for case in cases], unmatched


def _masked(path: Path, values: LabelValues, study: Study) -> tuple[Drawn, ...]:
    if is_own_mask(path):
        return corrected_reference(path.parent, values, study)
    return drawn_phases(read_mask(path, study.grid, study.phases, values), path.name)


def _contoured(folder: Path, study: Study) -> tuple[Drawn, ...]:
    if study.container is None:
        raise InputError(f"The contours in {folder} name DICOM files; give the study as DICOM.")
    return drawn_phases(drawn_labels(read_contours(folder, study), study), folder.name)
