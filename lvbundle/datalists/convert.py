"""From data sets in any known layout to one folder of converted files with its datalist."""

import json
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from lvbundle.datalists.challenges import challenge_subjects
from lvbundle.datalists.corrected import CorrectedResults
from lvbundle.datalists.entries import SPLITS, Entry, read_entries
from lvbundle.datalists.leaks import image_marks, splits_by_image
from lvbundle.datalists.splits import Splitter
from lvbundle.datalists.subjects import Found, Labelled, Unwanted, files_in
from lvbundle.datalists.sunnybrook import sunnybrook_subjects
from lvbundle.errors import InputError, explain
from lvbundle.fingerprint import fingerprint
from lvbundle.io.corrections import is_own_mask
from lvbundle.io.nifti_writer import write_on_grid
from lvbundle.io.output_folder import Manifest, OutputFolder
from lvbundle.study import Grid
from lvbundle.transforms import FirstHarmonic

DATALIST = "datalist.json"


@dataclass(frozen=True)
class Converter:
    sources: Sequence[Path]
    images: Sequence[Path]
    """More folders to look for images in."""
    results: CorrectedResults
    splitter: Splitter
    output: OutputFolder

    def run(self) -> None:
        """Raises SystemExit(1) at the end if a subject could not be read."""
        # Of two subjects with the same images the first stays, and a data set's own test split should stay whole.
        found = sorted(self._find(), key=lambda each: (each.split != "test", each.split != "validation"))
        self._check_names(found)
        path = self.output.path / DATALIST
        listed = read_entries(path) if path.exists() else {}
        earlier = {str(entry["subject"]): split for split, entries in listed.items() for entry in entries}
        seen = splits_by_image(listed, self.output.path)
        self.output.prepare()
        entries, owners, failed = self._convert_all(found)
        # A subject's name may have changed, but a model that has seen its images still has.
        earlier |= {owners[mark]: split for mark, split in seen.items() if mark in owners}
        if not entries:
            raise InputError("No subject is left, so there is no datalist; the lines above say why.")
        splits = self.splitter({each.name: each.split for each in found if each.name in entries}, earlier)
        datalist = {
            split: [entry for name in sorted(entries) if splits[name] == split for entry in entries[name]]
            for split in SPLITS
        }
        self.output.write_files({DATALIST: (json.dumps(datalist, indent=1) + "\n").encode()})
        counts = Counter(splits.values())
        print(f"{path} has", ", ".join(f"{counts[split]} {split}" for split in SPLITS), "subjects.")
        if kept := earlier.keys() & splits.keys():
            print(f"{len(kept)} of them keep the split that they had in it before.")
        if failed:
            raise SystemExit(1)

    def _find(self) -> Iterator[Found]:
        for folder in (*self.sources, *self.images):
            if not folder.is_dir():
                raise InputError(f"{folder} is not a folder; check the path, or unpack it.")
        listings = {folder: files_in(folder) for folder in (*self.sources, *self.images)}
        every_file = [path for files in listings.values() for path in files]
        results = []
        for source in dict.fromkeys(self.sources):
            files = listings[source]
            found = [*challenge_subjects(source, files), *sunnybrook_subjects(source, files, every_file)]
            folders = [path.parent for path in files if is_own_mask(path)]
            if not (found or folders):
                raise InputError(
                    f"{source} is in no known layout; give a folder of ACDC, M&Ms, M&Ms-2, Sunnybrook contour "
                    "files, or results of `lvbundle analyze`."
                )
            results += folders
            yield from found
        yield from self.results.subjects(results, every_file)

    def _check_names(self, found: list[Found]) -> None:
        output, first = self.output.path.resolve(), dict[str, Found]()
        for each in found:
            if (other := first.setdefault(each.name.casefold(), each)) is not each:
                raise InputError(f"{other.path} and {each.path} are both named {each.name}; rename or leave out one.")
        for source in (*self.sources, *self.images):
            if output.is_relative_to(source) or any(source.is_relative_to(output / each.name) for each in found):
                raise InputError(f"Writing to {output} would change {source}; choose a folder outside it.")

    def _convert_all(self, found: list[Found]) -> tuple[dict[str, list[Entry]], dict[str, str], bool]:
        """Each subject's entries, the subject of each image's mark, and whether any failed."""
        entries, owners, failed = {}, dict[str, str](), False
        for each in tqdm(found, disable=None, leave=False, unit="subject"):
            try:
                labelled = each.load()
                marks = {mark for phase in labelled.phases for mark in image_marks(phase.image)}
                marks |= set() if labelled.cine is None else image_marks(labelled.cine)
                if shared := marks & owners.keys():
                    raise Unwanted(f"It has the same images as {owners[min(shared)]}.")
                entries[each.name] = self._write(each, labelled)
                owners |= dict.fromkeys(marks, each.name)
                for note in dict.fromkeys(labelled.notes):
                    tqdm.write(f"lvbundle: {each.name}: {note}", file=sys.stderr)
            except Exception as error:
                failed |= not isinstance(error, Unwanted)
                tqdm.write(f"lvbundle: {each.name} is left out: {explain(error, each.name)}", file=sys.stderr)
        return entries, owners, failed

    def _write(self, found: Found, labelled: Labelled) -> list[Entry]:
        """Converted files that someone has mended since stay as they are, unless their source has changed."""
        stacks, entries = {}, []
        for phase in labelled.phases:
            slices, names = phase.slices or list(range(len(phase.image))), {}
            for key, voxels in (("image", phase.image), ("label", phase.labels)):
                stacks[f"{phase.name}_{key}.nii.gz"] = voxels[slices], slices[0]
                names[key] = f"{found.name}/{phase.name}_{key}.nii.gz"
            listed = {"slices": phase.slices} if phase.slices else {}
            entries.append({"subject": found.name, "phase": phase.name, **names, **listed, **phase.facts})
        if labelled.cine is not None and labelled.cine.shape[1] > 2:
            stacks["harmonic.nii.gz"] = FirstHarmonic()(torch.from_numpy(labelled.cine).transpose(0, 1))[0].numpy(), 0

        target, made_from = self.output.path / found.name, fingerprint(labelled.phases, labelled.affine, list(stacks))
        manifest = Manifest.of(target)
        if not (manifest and manifest.fingerprint == made_from and all((target / name).exists() for name in stacks)):
            with self.output.new_case(found.name, f"datalist of {found.name}", made_from) as folder:
                for name, (voxels, first) in stacks.items():
                    _write_stack(voxels, labelled.affine, first, folder / name)
        return list(entries)


def _write_stack(voxels: np.ndarray, affine: np.ndarray, first_slice: int, path: Path) -> None:
    """[slice, x, y], with a new header: the source's may lack the spacing, or name the patient."""
    moved = np.column_stack([affine[:, :3], affine @ [0, 0, first_slice, 1]])
    stack = voxels.transpose(1, 2, 0)
    write_on_grid(stack, Grid(moved, stack.shape, ()), path)
