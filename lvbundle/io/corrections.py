"""What a reader has corrected in a case's folder. Its other phases are still the model's, and are no labels."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from lvbundle.errors import InputError
from lvbundle.io.case_files import MASK, RESULTS, checksums
from lvbundle.io.masks import ends_among
from lvbundle.io.output_folder import Manifest
from lvbundle.io.stored_case import StoredCase, read_results
from lvbundle.study import CAVITY

MODEL, CORRECTED = "model", "model, corrected"
"""What a phase is `labelled_by`."""


@dataclass(frozen=True, eq=False)
class Corrections:
    case: StoredCase
    mask: np.ndarray
    """[x, y, slice, phase] as it now is, on the case's own grid."""

    @cached_property
    def phases(self) -> set[int]:
        """By their voxels, as a file that was merely saved again has another hash too; and those measured already."""
        result = self.case.result
        phases = set(np.flatnonzero((checksums(self.mask) != self.case.checksums).any(axis=(0, 2))).tolist())
        if edits := result.edits:
            chosen = edits.choices.basal_slice, edits.choices.es_basal_slice
            basal = zip(chosen, result.phases.named.values(), strict=False)
            phases |= {phase for _, phase in edits.images} | {phase for index, phase in basal if index is not None}
        return phases

    def labelled_by(self, phase: int) -> str:
        return CORRECTED if phase in self.phases else MODEL

    def labels(self, *, with_ends: bool) -> dict[int, np.ndarray]:
        """[x, y, slice] of the corrected phases, and perhaps of the recorded ED and ES too."""
        usable = self.phases | set(self.case.result.phases.named.values() if with_ends else ())
        labels = {phase: self.mask[..., phase] for phase in sorted(usable) if CAVITY in self.mask[..., phase]}
        if not labels:
            raise InputError("Its corrected phases have no cavity; check the mask.")
        return labels

    def ends(self, labels: Mapping[int, np.ndarray]) -> dict[str, int]:
        """Among those phases. ED and ES hold once `lvbundle measure` has set them: a reader may have chosen them."""
        recorded = self.case.result.phases.named
        settled = self.case.result.edits and len(recorded) == 2 and labels.keys() >= set(recorded.values())
        return recorded if settled else ends_among(labels)


def is_own_mask(path: Path) -> bool:
    """Another tool may use the same file names."""
    results = path.with_name(RESULTS)
    return path.name == MASK and results.is_file() and b'"format_version"' in results.read_bytes()


def is_untouched(folder: Path) -> bool:
    """As far as the files' hashes show, which spares reading the images."""
    with suppress(InputError):  # It is reported when the case is read.
        manifest = Manifest.of(folder)
        return bool(manifest and MASK not in manifest.edited(folder) and not read_results(folder).get("edited"))
    return False
