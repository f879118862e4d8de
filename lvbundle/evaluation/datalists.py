"""A datalist's split as trials. `docs/evaluation.md` describes the entries."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lvbundle.datalists.entries import Entry, is_long_axis, read_entries
from lvbundle.errors import InputError
from lvbundle.evaluation.long_axis import read_long_axis
from lvbundle.evaluation.trial import Drawn, Person, Scan, Trial, Unscorable, unscorable
from lvbundle.io.cases import Cases
from lvbundle.io.label_values import LabelValues
from lvbundle.io.masks import name_key, read_mask
from lvbundle.io.reference_file import SEXES
from lvbundle.study import CAVITY, Study


def datalist_trials(path: Path, split: str, values: LabelValues) -> list[Trial]:
    cases, trials = defaultdict(list), []
    for entry in _entries(path, split):
        subject = str(entry["subject"])
        person = Person(subject, entry.get("age_years"), SEXES.get(str(entry.get("sex")).casefold()))
        if is_long_axis(entry):
            files = (path.parent / entry["image"], path.parent / entry["label"])
            trials.append(
                Trial(entry["image"], partial(read_long_axis, *files, entry["approximate_spacing_mm"]), person)
            )
        else:
            cases[f"{subject}_{entry['scan']}" if "scan" in entry else subject].append((person, entry))
    for name, members in cases.items():
        people, entries = zip(*members, strict=True)
        trials.append(Trial(name, partial(_scans, name, entries, path.parent, values), people[0]))
    return trials


def _entries(path: Path, split: str) -> list[Entry]:
    lists = read_entries(path)
    if not lists.get(split):
        others = ", ".join(name for name, entries in lists.items() if entries) or "none"
        raise InputError(f"{path} has no {split} entries; choose another split (it has {others}).")
    for number, entry in enumerate(lists[split], 1):
        if not _is_whole(entry):
            raise InputError(
                f"{path}: entry {number} of {split} needs an image, and a label or else labels with "
                "their frames; an age_years must be a number."
            )
    return lists[split]


def _is_whole(entry: Any) -> bool:
    try:
        labels = [entry["labels"][name] for name in entry["frames"]] if "frames" in entry else [entry["label"]]
        paths = all(isinstance(path, str) for path in (entry["image"], *labels))
        return paths and isinstance(entry.get("age_years") or 0, int | float)
    except (KeyError, TypeError):
        return False


def _scans(name: str, entries: tuple[Entry, ...], folder: Path, values: LabelValues) -> list[Scan]:
    scans = []
    for entry in entries:
        cases = Cases(folder / entry["image"])
        if len(cases) > 1:
            raise Unscorable(f"{entry['image']} holds {len(cases)} studies; give each an entry.")
        study = cases[0].read()
        with unscorable():
            by = str(entry.get("labelled_by") or "")
            drawn = tuple(replace(each, labelled_by=by) for each in _drawn(name, entry, study, folder, values))
        scans.append(Scan(study, drawn, _mask_names(name, [name, entry["image"]])))
    ends = [drawn.name for scan in scans for drawn in scan.drawn if drawn.name]
    if len(set(ends)) < len(ends) or (len(scans) > 1 and any(scan.study.phases > 1 for scan in scans)):
        raise Unscorable(f'The datalist has several scans of {name}; tell them apart with "scan".')
    # Entries that list their slices hold only the labelled ones, which may differ between the phases.
    if len(scans) == 2 and not any("slices" in entry for entry in entries) and _same_grid(*scans):
        return [_joined(name, *scans)]
    return [replace(scan, files=()) for scan in scans] if len(scans) > 1 else scans


def _drawn(case: str, entry: Entry, study: Study, folder: Path, values: LabelValues) -> Iterator[Drawn]:
    if "frames" in entry:
        parts = [(name, phase, entry["labels"][name]) for name, phase in entry["frames"].items()]
    elif study.phases == 1:
        parts = [(entry.get("phase", ""), 0, entry["label"])]
    else:
        yield from drawn_phases(read_mask(folder / entry["label"], study.grid, study.phases, values), entry["label"])
        return
    for name, phase, file in parts:
        if not isinstance(phase, int) or phase not in range(study.phases):
            raise InputError(f"{entry['image']} has no frame {phase!r}; frames count from 0 to {study.phases - 1}.")
        (drawn,) = drawn_phases(read_mask(folder / file, study.grid, 1, values), file)
        own = [file, *([] if "frames" in entry else [entry["image"]])]
        yield replace(
            drawn,
            phase=phase,
            name=end if (end := str(name).casefold()) in ("ed", "es") else "",
            files=_mask_names(case, [f"{case}_{name}", *own]),
        )


def _mask_names(case: str, paths: list[str]) -> tuple[str, ...]:
    """A file name without its folder counts only if it names the case: every subject may have an ED.nii.gz."""
    bare = (Path(path).name for path in paths)
    return (*paths, *(name for name in bare if f"{name_key(name)}_".startswith(f"{case.casefold()}_")))


def drawn_phases(labels: np.ndarray, name: str) -> tuple[Drawn, ...]:
    """The phases of a reference [x, y, slice, phase] that have a cavity."""
    phases = np.flatnonzero((labels == CAVITY).any(axis=(0, 1, 2))).tolist()
    if not phases:
        raise InputError(f"{name} marks no cavity, so it is no reference; draw one, or leave the case out.")
    return tuple(Drawn(phase, labels[..., phase]) for phase in phases)


def _same_grid(one: Scan, other: Scan) -> bool:
    grids = one.study.grid, other.study.grid
    return grids[0].shape == grids[1].shape and np.allclose(grids[0].affine, grids[1].affine, atol=0.01)


def _joined(name: str, one: Scan, other: Scan) -> Scan:
    """Two phases as a cine of two frames."""
    pairs = zip(one.study.short_axis, other.study.short_axis, strict=True)
    cines = tuple(replace(first, frames=np.concatenate([first.frames, second.frames])) for first, second in pairs)
    return Scan(replace(one.study, short_axis=cines), (*one.drawn, replace(other.drawn[0], phase=1)), (name,))
