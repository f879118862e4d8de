"""Copy the training and validation subjects as 8-bit crops about the heart, for training on another machine.

python scripts/compact_data.py ../shared/data compact
"""

import argparse
import json
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from PIL import Image

SPLITS = ("training", "validation")
STACK_MARGIN_MM = {"acdc": 55.0, "sunnybrook": 70.0, "pediatric": 70.0}
"""Round all labels. Where the right ventricle has none, the margin has to hold it."""
LONG_AXIS_MARGIN = 0.85
"""In cavity lengths."""
BRIGHTEST_PERCENTILE = 99.9

Entry = dict[str, Any]


def window(mask: np.ndarray, margin_px: float) -> tuple[slice, ...]:
    pixels = np.argwhere(mask)
    low, high = (pixels.min(axis=0) - margin_px).clip(min=0), pixels.max(axis=0) + margin_px + 1
    return tuple(slice(int(start), int(stop)) for start, stop in zip(low, high, strict=True))


def copy_stacks(entries: list[Entry], source: Path, target: Path, margin_mm: float) -> None:
    """One subject's phases, all with the same window."""
    files = {
        entry[key]: nib.Nifti1Image.from_filename(source / entry[key])
        for entry in entries
        for key in ("image", "label")
    }
    labels = [files[entry["label"]] for entry in entries]
    spacing_mm = labels[0].header.get_zooms()
    crop = window(np.any([label.get_fdata().any(axis=2) for label in labels], axis=0), margin_mm / spacing_mm[0])
    for name, file in files.items():
        voxels = file.get_fdata()[crop]
        if file not in labels and voxels.max() > 255:
            voxels *= 255 / np.percentile(voxels, BRIGHTEST_PERCENTILE, axis=(0, 1)).clip(min=255)
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        nib.save(
            nib.Nifti1Image(voxels.round().clip(0, 255).astype(np.uint8), np.diag([*spacing_mm, 1])), target / name
        )


def copy_long_axis(entry: Entry, source: Path, target: Path) -> None:
    mask = np.array(Image.open(source / entry["label"]).convert("L")) > 0
    crop = window(mask, LONG_AXIS_MARGIN * np.hypot(*np.ptp(np.argwhere(mask), axis=0)) / np.sqrt(2))
    for key in ("image", "label"):
        Image.fromarray(np.array(Image.open(source / entry[key]).convert("L"))[crop]).save(
            target / entry[key], quality=85, optimize=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    for name in (*STACK_MARGIN_MM, "four_chamber"):
        source, target = arguments.data / name, arguments.output / name
        target.mkdir(parents=True)
        whole = json.loads((source / "datalist.json").read_bytes())
        datalist = {split: whole.get(split, []) for split in SPLITS}
        (target / "datalist.json").write_text(json.dumps(datalist))
        subjects: dict[str, list[Entry]] = {}
        for entry in (entry for entries in datalist.values() for entry in entries):
            subjects.setdefault(entry["subject"], []).append(entry)
        for entries in subjects.values():
            if name in STACK_MARGIN_MM:
                copy_stacks(entries, source, target, STACK_MARGIN_MM[name])
            else:
                for entry in entries:
                    copy_long_axis(entry, source, target)


if __name__ == "__main__":
    main()
