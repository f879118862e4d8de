"""`lvbundle measure` on one case's folder. No network runs."""

import logging
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from lvbundle.editing import Correction, corrected
from lvbundle.errors import InputError
from lvbundle.export import with_sources
from lvbundle.facts import Facts
from lvbundle.io.case_files import DICOM, MASK, RESULTS, checksums, write_findings
from lvbundle.io.extras import NO_EXTRAS, Extras
from lvbundle.io.label_values import LabelValues
from lvbundle.io.masks import read_mask
from lvbundle.io.nifti_writer import nifti_on_grid, write_on_grid
from lvbundle.io.output_folder import Manifest, OutputFolder, was_edited
from lvbundle.io.stored_case import StoredCase, read_case, read_results
from lvbundle.raster import image_stack
from lvbundle.result import Choices, Result
from lvbundle.study import MYOCARDIUM, RIGHT_VENTRICLE, Study

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """By default, the case's own mask as it now is."""

    choices: Choices = field(default_factory=Choices)
    mask: Path | None = None
    ed_mask: Path | None = None
    es_mask: Path | None = None
    labels: str | None = None
    """The values in those three files."""
    image: Path | None = None
    facts: Facts = field(default_factory=Facts)
    extras: Extras = NO_EXTRAS
    as_identified: bool = True
    """Whether the case keeps or lacks its identifiers as before, whatever `extras` says."""
    study: Study | None = None
    """The one that was analysed, which DICOM results and new identifiers need."""


def remeasure(folder: Path, request: Request) -> dict[str, Any]:
    """Returns what `results.json` then holds. Without a correction, a new fact or an extra, nothing is written."""
    manifest = Manifest.of(folder)
    if manifest and (folder / RESULTS).exists() and was_edited(folder / RESULTS):
        raise InputError(f"Its {RESULTS} was edited; undo that, or analyse the study again.")
    if request == Request() and manifest and (folder / MASK).exists() and not was_edited(folder / MASK):
        return read_results(folder)
    case = read_case(folder, request.image)
    own, mask = _masks(folder, case, request)
    changed = checksums(mask) != case.checksums
    correction = Correction(mask, changed, _pinned(case, request) if changed.any() else request.choices)
    result = _informed(case.result, request.facts)
    if changed.any() or request.choices != Choices():
        result, mask = corrected(result, correction)
    elif result is case.result and request.extras == NO_EXTRAS and request.study is None:
        return read_results(folder)
    unchanged = manifest and result is case.result and not request.extras.dicom
    still_true = [name for name in manifest.extras if name.startswith(DICOM)] if manifest and unchanged else []
    extras = replace(request.extras, identifiers=case.identified) if request.as_identified else request.extras
    if request.study is not None:
        result = replace(result, study=replace(result.study, identifiers=request.study.identifiers))
        result = with_sources(result, request.study, case.name) if extras.dicom else result

    theirs = MASK if result.edits and result.edits.images else ""
    with OutputFolder(folder.parent).revised_case(folder.name, theirs, [*extras.names, *still_true]) as revised:
        if own is None or not np.array_equal(mask, own):
            write_on_grid(mask, result.study.grid, revised / MASK)
        if (revised / DICOM).is_dir() and not still_true:
            shutil.rmtree(revised / DICOM)
            if not extras.dicom:
                logger.warning("The earlier DICOM results of %s are removed; --dicom writes new ones.", case.name)
        return write_findings(result, mask, case.name, revised, case.source, extras)


def _informed(result: Result, facts: Facts) -> Result:
    """The same object if the facts are nothing new."""
    study = facts.applied(result.study)
    if vars(study) == vars(result.study):
        return result
    return replace(result, study=study, supplied=tuple(dict.fromkeys((*result.supplied, *facts.stated))))


def _masks(folder: Path, case: StoredCase, request: Request) -> tuple[np.ndarray | None, np.ndarray]:
    """The case's own mask, unless another replaces it whole, and the one to measure."""
    study, values = case.result.study, LabelValues.of(request.labels, "--labels")
    own = None if request.mask else read_mask(folder / MASK, study.grid, study.phases, LabelValues.of(None, "--labels"))
    mask = read_mask(request.mask, study.grid, study.phases, values) if request.mask else np.array(own)
    for path, phase in zip((request.ed_mask, request.es_mask), _ends(case, request.choices), strict=True):
        if path and phase is None:
            raise InputError(f"{case.name} has no ES for {path.name}; give --ed-mask alone.")
        if path and phase is not None:
            mask[..., phase] = read_mask(path, study.grid, 1, values)[..., 0]
            _check_phase(path, mask[..., phase], case, phase)
    return own, mask


def _check_phase(path: Path, labels: np.ndarray, case: StoredCase, phase: int) -> None:
    """A 3D file does not say which phase it is, but the slices that were not touched do."""
    drawn = np.stack([np.isin(labels, each).any(axis=(0, 1)) for each in (MYOCARDIUM, RIGHT_VENTRICLE)], axis=-1)
    alike = ((case.checksums == checksums(labels[..., None])) & drawn[:, None]).sum(axis=(0, 2))
    if alike.max() > alike[phase]:
        raise InputError(
            f"{path.name} was made from phase {alike.argmax()}, not {phase}; name its phase with --ed or --es."
        )


def _pinned(case: StoredCase, request: Request) -> Choices:
    """A mask that is given as ED or ES makes its phase so."""
    ed, es = _ends(case, request.choices)
    given = Choices(ed if request.ed_mask and es is not None else None, es if request.es_mask else None)
    return given.updated(request.choices)


def _ends(case: StoredCase, choices: Choices) -> tuple[int, int | None]:
    phases = case.result.phases
    choices.check(case.result.study.phases)
    return (phases.ed or 0) if choices.ed is None else choices.ed, phases.es if choices.es is None else choices.es


def export_ends(folder: Path, request: Request, output: Path) -> list[str]:
    """The images and masks of ED and ES as 3D files, for editors that take no 4D. Returns their names."""
    case = read_case(folder, request.image)
    study, files = case.result.study, {}
    stacks = {"image": image_stack(study), "mask": _masks(folder, case, request)[1]}
    for name, phase in zip(("ed", "es"), _ends(case, request.choices), strict=True):
        for kind, voxels in stacks.items() if phase is not None else ():
            image = nifti_on_grid(voxels[..., phase], replace(study.grid, header=None))
            files[f"{case.name}_{name}_{kind}.nii"] = image.to_bytes()
    OutputFolder(output).write_files(files)
    return list(files)
