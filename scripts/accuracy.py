"""Measure the figures in docs/accuracy.md on the project's data sets.

python scripts/accuracy.py ../shared/data [--split validation] [--only acdc cines] [--cases]
"""

import argparse
import csv
import json
import math
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pydicom
from PIL import Image, ImageDraw
from scipy import ndimage

from lvbundle import Cases, InputError, Pipeline, Result
from lvbundle.measure import MYOCARDIAL_DENSITY_G_PER_ML
from lvbundle.options import BUNDLE_ROOT
from lvbundle.raster import label_map
from lvbundle.regression.long_axis import landmarks_in_view
from lvbundle.regression.slice_model import SliceModel
from lvbundle.study import CAVITY, MYOCARDIUM, RIGHT_VENTRICLE, Cine, Plane
from lvbundle.training import read_examples
from lvbundle.transforms import SmallHeartZoom
from lvbundle.unet.long_axis import find_in_view

LABELS = {"LV": CAVITY, "myocardium": MYOCARDIUM, "RV": RIGHT_VENTRICLE}
Scores = Iterator[tuple[str, dict[str, float]]]
"""A name and its figures, for each case."""


@dataclass(frozen=True)
class Bench:
    data: Path
    split: str
    pipeline: Pipeline

    def entries(self, data_set: str, split: str | None = None) -> list[dict[str, Any]]:
        return json.loads((self.data / data_set / "datalist.json").read_bytes()).get(split or self.split, [])

    def pairs(self, data_set: str) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
        """Each subject's images and labels [x, y, slice, ED or ES], and the label file's spacing."""
        entries = {(entry["subject"], entry["phase"]): entry for entry in self.entries(data_set)}
        for subject in dict.fromkeys(subject for subject, _ in entries):
            images, labels = (
                [
                    nib.Nifti1Image.from_filename(self.data / data_set / entries[subject, phase][key])
                    for phase in ("ED", "ES")
                ]
                for key in ("image", "label")
            )
            voxels = (np.stack([file.get_fdata() for file in files], axis=-1) for files in (images, labels))
            yield subject, next(voxels), next(voxels), np.array(labels[0].header.get_zooms())

    def analyse(self, voxels: np.ndarray, spacing_mm: np.ndarray) -> Result:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "cine.nii")
            nib.save(nib.Nifti1Image(voxels.astype(np.float32), np.diag([*spacing_mm, 1])), path)
            return self.analyse_file(path)

    def analyse_file(self, path: Path) -> Result:
        return self.pipeline(Cases(path)[0].read())


def dice(one: np.ndarray, other: np.ndarray) -> float:
    return float(2 * (one & other).sum() / (one.sum() + other.sum()))


def shape_faults(result: Result) -> dict[str, float]:
    """Counts of what no heart shows, and how far the mask's cavity is from the curve."""
    mask = label_map(result.study, result.contours)
    images = mask.reshape(*mask.shape[:2], -1).transpose(2, 0, 1)
    shown = np.array([(mask == value).any(axis=(0, 1)) for value in LABELS.values()])
    changes = (shown != np.roll(shown, 1, axis=2)).sum(axis=2)
    curve_ml = (mask == CAVITY).sum(axis=(0, 1, 2)) * abs(np.linalg.det(result.study.grid.affine)) / 1000
    return {
        "islands": sum(
            ndimage.label(image == value, np.ones((3, 3)))[1] > 1 for image in images for value in LABELS.values()
        ),
        "flickering slices": (changes > 2).sum(),
        "mask against curve, %": 100 * np.abs(curve_ml / result.left_ventricle.volume_curve_ml - 1).max(),
    }


def acdc(bench: Bench) -> Scores:
    """Each subject as a cine of two frames."""
    for subject, images, labels, spacing_mm in bench.pairs("acdc"):
        result = bench.analyse(images, spacing_mm)
        mask, measures = label_map(result.study, result.contours), result.left_ventricle
        (edv, esv), (wall_ml, _) = (
            (labels == value).sum(axis=(0, 1, 2)) * spacing_mm.prod() / 1000 for value in (1, 2)
        )
        yield subject, {
            **{
                f"{name} Dice {phase}": dice(mask[..., index] == value, labels[..., index] == value)
                for name, value in LABELS.items()
                for index, phase in enumerate(("ED", "ES"))
            },
            "EF error": (measures.ef_percent or 0) - 100 * (1 - esv / edv),
            "EDV error": (measures.edv_ml or 0) - edv,
            "ESV error": (measures.esv_ml or 0) - esv,
            "mass error": measures.mass_g - wall_ml * MYOCARDIAL_DENSITY_G_PER_ML,
            "review": result.quality.status == "review",
        }  # fmt: skip


def _single_phases(bench: Bench, data_set: str) -> Scores:
    """ED and ES hold different slices, so each is analysed alone. A refused one scores 0."""
    scores: dict[str, dict[str, float]] = defaultdict(dict)
    for entry in bench.entries(data_set):
        image, label = (nib.Nifti1Image.from_filename(bench.data / data_set / entry[key]) for key in ("image", "label"))
        cavity = label.get_fdata() == CAVITY
        try:
            result = bench.analyse(image.get_fdata(), np.array(label.header.get_zooms()))
            found = label_map(result.study, result.contours)[..., 0] == CAVITY
        except InputError:
            found = np.zeros_like(cavity)
        scores[entry["subject"]][f"LV Dice {entry['phase']}"] = dice(found, cavity)
        scores[entry["subject"]][f"volume error {entry['phase']}, %"] = 100 * (found.sum() / cavity.sum() - 1)
    yield from scores.items()


def sunnybrook(bench: Bench) -> Scores:
    return _single_phases(bench, "sunnybrook")


def pediatric(bench: Bench) -> Scores:
    return _single_phases(bench, "pediatric")


def cines(bench: Bench) -> Scores:
    """Whole cycles. They have no test split."""
    for entry in bench.entries("acdc_cines", "training" if bench.split == "training" else "validation"):
        result = bench.analyse_file(bench.data / "acdc_cines" / entry["image"])
        curve, mask = (np.array(result.left_ventricle.volume_curve_ml), label_map(result.study, result.contours))
        scores = {}
        for name, phase in entry["frames"].items():
            label = nib.Nifti1Image.from_filename(bench.data / "acdc_cines" / entry["labels"][name]).get_fdata()
            scores[f"LV Dice {name}"] = dice(mask[..., phase] == CAVITY, label == CAVITY)
            scores[f"{name} off by"] = (result.phases.named[name] - phase + len(curve) // 2) % len(curve) - len(
                curve
            ) // 2
        scores["both within 2"] = max(abs(scores["ED off by"]), abs(scores["ES off by"])) <= 2
        closed = scores["images close the cycle"] = result.study.periodic
        bends = np.roll(curve, 1) - 2 * curve + np.roll(curve, -1)
        scores["sharpest bend, % of SV"] = (
            100 * np.abs(bends[slice(None) if closed else slice(1, -1)]).max() / np.ptp(curve)
        )
        yield entry["subject"], scores | shape_faults(result)


def studies(bench: Bench) -> Scores:
    """Whole DICOM exports against their drawn contours; a slice that was left out scores 0. Both are test subjects."""
    for path in sorted((bench.data / "studies").glob("SCD*.zip")) if bench.split == "test" else []:
        result = bench.analyse_file(path)
        mask = label_map(result.study, result.contours) == CAVITY
        scores = []
        drawn: dict[int, list[int]] = {}
        for file in sorted(path.with_name(f"{path.stem}_contours").glob("*icontour*")):
            number = int(file.name.split("-")[2])
            with zipfile.ZipFile(path) as archive, archive.open(f"{path.stem}/{number}.dcm") as member:
                position = np.array(pydicom.dcmread(member).ImagePositionPatient, float)
            index = int(np.abs(result.study.positions_mm - position @ result.study.normal).argmin())
            phase = (number - 1) % result.study.phases
            drawn.setdefault(phase, []).append(index)
            scores.append(dice(mask[:, :, index, phase], _filled(np.loadtxt(file), mask.shape[:2])))
        ends: dict[str, float] = {}
        for name, phase in zip(
            ("ED", "ES"), sorted(drawn, key=lambda phase: abs(phase - 8), reverse=True), strict=True
        ):
            found = np.flatnonzero(mask[..., phase].any(axis=(0, 1)))
            ends |= {
                f"{name} first slice": found[0] - min(drawn[phase]),
                f"{name} last slice": found[-1] - max(drawn[phase]),
            }
        yield (
            path.stem,
            {"Dice per slice": float(np.mean(scores)), "slices": len(scores), **ends, **shape_faults(result)},
        )


def long_axes(bench: Bench) -> Scores:
    """The one study with both a stack and long axes. Its landmarks are another program's, and it has no contours."""
    for path in [bench.data / "studies" / "bivme.zip"] if bench.split == "test" else []:
        result = bench.analyse_file(path)
        with path.with_name("bivme_landmarks.csv").open() as file:
            rows = [row for row in csv.DictReader(file) if row["point"] == "MITRAL_VALVE"]
        frames = np.array([int(row["frame"]) for row in rows])
        points_mm = np.array([[float(row[f"{axis}_mm"]) for axis in "xyz"] for row in rows])
        theirs_mm = np.array([points_mm[frames == frame].mean(axis=0) for frame in np.unique(frames)])
        assert result.landmarks is not None
        ours_mm, scores = result.landmarks.mitral_centre_mm, shape_faults(result)
        scores["mean mitral centres, mm"] = math.dist(ours_mm.mean(axis=0), theirs_mm.mean(axis=0))
        scores["by phase, mm"] = np.linalg.norm(ours_mm[np.unique(frames)] - theirs_mm, axis=1).mean()
        if plane := result.mitral_plane:
            scores["plane applied"] = plane.applied
            for word, measures in (("with", plane.with_plane), ("without", plane.without_plane)):
                scores |= {
                    f"{key} {word}": getattr(measures, key) for key in ("edv_ml", "esv_ml", "ef_percent", "mass_g")
                }
        yield path.stem, scores


def _filled(points_px: np.ndarray, shape: tuple[int, ...], fineness: int = 16) -> np.ndarray:
    """[x, y]: the pixels whose centres lie in a contour. The files count from the first pixel's corner."""
    picture = Image.new("1", (shape[0] * fineness, shape[1] * fineness))
    ImageDraw.Draw(picture).polygon([tuple(point) for point in points_px * fineness], fill=1)
    return np.array(picture).T[fineness // 2 :: fineness, fineness // 2 :: fineness]


def landmarks(bench: Bench) -> Scores:
    """LM from the middle of each four-chamber image, then the U-Net in the frame that LM gives, as a stack would."""
    sources = json.loads((BUNDLE_ROOT / "configs" / "train.json").read_bytes())["long_axis_sources"]
    for number, example in enumerate(read_examples(sources, bench.split, bench.data)):
        plane = Plane(np.zeros(3), np.eye(3)[:2], example.pixel_mm, (example.image.shape[0], example.image.shape[1]))
        cine, networks = Cine(example.image[None].numpy(), plane), bench.pipeline.segment.networks
        model = SliceModel.of(cine, networks, harmonic=False)
        found = landmarks_in_view(model, plane.extent_mm / 2, SmallHeartZoom().factor(plane.shape, plane.pixel_mm))
        mitral, apex = np.linalg.norm(found[0] - np.asarray(example.landmarks_mm), axis=1)
        view, _ = find_in_view(networks.la, cine, found[0])
        points_mm, labelled_mm = view.mitral_points_mm[0, :, :2], np.asarray(example.mitral_points_mm)
        errors_mm = min((np.linalg.norm(points_mm[::way] - labelled_mm, axis=1) for way in (1, -1)), key=sum)
        yield f"image {number}", {
            "LM mitral midpoint": mitral,
            "LM apex": apex,
            "U-Net mitral points": errors_mm.mean(),
            "U-Net mitral midpoint": math.dist(points_mm.mean(axis=0), labelled_mm.mean(axis=0)),
            "U-Net apex": math.dist(view.apex_mm[0, :2], np.asarray(example.landmarks_mm)[1]),
        }  # fmt: skip


def altered(bench: Bench) -> Scores:
    """The larger change of EDV and ESV, in percent, when the heart is moved, halved or cropped."""
    for subject, images, labels, spacing_mm in bench.pairs("acdc"):
        heart = np.argwhere(np.isin(labels, (CAVITY, MYOCARDIUM)).any(axis=(2, 3)))
        centre = (heart.min(axis=0) + heart.max(axis=0)) / 2

        def window(size_mm: float, shift_mm: tuple[float, float] = (0, 0)) -> np.ndarray:
            return _window(images, centre - shift_mm / spacing_mm[:2], size_mm / spacing_mm[:2])  # noqa: B023

        forms = {
            "60 mm off centre": (window(360, (48, -36)), 1.0),
            "half size in 160 mm": (window(320), 0.5),
            "half size in 360 mm": (window(720), 0.5),
            "cropped to 150 mm": (window(150), 1.0),
        }
        plain = np.array(bench.analyse(images, spacing_mm).left_ventricle.volume_curve_ml)
        scores = {}
        for name, (voxels, scale) in forms.items():
            try:
                volumes = np.array(bench.analyse(voxels, spacing_mm * scale).left_ventricle.volume_curve_ml) / scale**3
            except InputError:
                volumes = np.zeros(2)
            scores[name] = 100 * np.abs(volumes / plain - 1).max()
        yield subject, scores


def _window(images: np.ndarray, centre_px: np.ndarray, size_px: np.ndarray) -> np.ndarray:
    """Cut out about a centre, with zeros where the image ends."""
    (width, height), margin = size_px.round().astype(int), int(size_px.max())
    x, y = (centre_px - size_px / 2).round().astype(int) + margin
    return np.pad(images, [(margin, margin)] * 2 + [(0, 0)] * 2)[x : x + width, y : y + height]


CHECKS: dict[str, Callable[[Bench], Scores]] = {
    check.__name__: check for check in (acdc, sunnybrook, pediatric, cines, studies, long_axes, landmarks, altered)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test", choices=("training", "validation", "test"))
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=CHECKS)
    parser.add_argument("--method")
    parser.add_argument("--weights")
    parser.add_argument("--volume-rule")
    parser.add_argument("--cases", action="store_true", help="print every case too")
    arguments = parser.parse_args()
    bench = Bench(
        arguments.data,
        arguments.split,
        Pipeline(arguments.weights, method=arguments.method, volume_rule=arguments.volume_rule),
    )
    for check in arguments.only:
        cases = dict(CHECKS[check](bench))
        print(f"\n{check + f', {len(cases)} cases':28}     mean   mean |x| median |x|    max |x|")
        for figure in next(iter(cases.values()), {}):
            values = np.array([scores[figure] for scores in cases.values()], float)
            summary = (values.mean(), *(statistic(np.abs(values)) for statistic in (np.mean, np.median, np.max)))
            print(f"  {figure:24}", *(f"{value:10.3f}" for value in summary))
        for name, scores in cases.items() if arguments.cases else ():
            print(f"  {name:12}", *(f"{value:7.3f}" for value in scores.values()))


if __name__ == "__main__":
    main()
