"""The files of one case. `docs/usage.md` describes them."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from isal.isal_zlib import crc32

from lvbundle.export import export_dicom
from lvbundle.io.extras import NO_EXTRAS, Extras
from lvbundle.io.nifti_writer import write_images, write_on_grid
from lvbundle.io.overview import draw_overview
from lvbundle.io.sheet import as_png
from lvbundle.raster import label_map
from lvbundle.report import REPORT, case_report
from lvbundle.result import ENDO, EPI, LANDMARK_DECIMALS, Result
from lvbundle.study import RIGHT_VENTRICLE

FORMAT_VERSION = 1
RESULTS, CONTOURS, MASK, IMAGE = "results.json", "contours.json", "segmentation.nii.gz", "image.nii.gz"
DICOM = "dicom"


def write_case(result: Result, name: str, folder: Path, source: str = "", extras: Extras = NO_EXTRAS) -> dict[str, Any]:
    """Returns what `results.json` holds."""
    study, mask = result.study, label_map(result.study, result.contours)
    write_on_grid(mask, study.grid, folder / MASK)
    write_images(study, folder / IMAGE)
    return write_findings(result, mask, name, folder, source, extras)


def write_findings(
    result: Result, mask: np.ndarray, name: str, folder: Path, source: str, extras: Extras
) -> dict[str, Any]:
    """All but the images and the mask."""
    (folder / "overview.png").write_bytes(as_png(draw_overview(result, name)))
    report = case_report(result, name, extras.identifiers, extras.reference, earlier=folder / REPORT)
    (folder / REPORT).write_bytes(report)
    if extras.dicom:
        export_dicom(result, mask, name, folder / DICOM, extras.dicom_every_phase)
    (folder / CONTOURS).write_text(json.dumps(_contours(result, mask), separators=(",", ":"), allow_nan=False))
    results = _results(result, name, source, extras.identifiers)
    (folder / RESULTS).write_text(json.dumps(results, indent=2, allow_nan=False) + "\n")
    return results


def checksums(mask: np.ndarray) -> np.ndarray:
    """[slice, phase, left or right ventricle] of labels [x, y, slice, phase], to tell later what a reader changed."""

    def of(image: np.ndarray) -> list[int]:
        right = image == RIGHT_VENTRICLE
        return [crc32(each.tobytes()) for each in (image * ~right, right)]

    return np.array([[of(image) for image in cine] for cine in mask.transpose(2, 3, 1, 0)])


def _results(result: Result, name: str, source: str, identifiers: bool) -> dict[str, Any]:
    landmarks, plane = result.landmarks, result.mitral_plane
    return {
        "format_version": FORMAT_VERSION,
        "case": name,
        "source": source or None,
        **({"identifiers": asdict(result.study.identifiers)} if identifiers else {}),
        "subject": asdict(result.study.subject),
        "heart_rate_bpm": result.study.heart_rate_bpm,
        "phase_times_ms": result.study.phase_times_ms,
        "supplied": list(result.supplied),
        "left_ventricle": asdict(result.left_ventricle),
        "phases": asdict(result.phases),
        "measures": asdict(result.measures),
        "quality": asdict(result.quality),
        "edited": result.edits is not None,
        "edits": result.edits and asdict(result.edits),
        "series": [asdict(series) for series in result.series],
        "landmarks": landmarks
        and {key: points.round(LANDMARK_DECIMALS).tolist() for key, points in asdict(landmarks).items()},
        "mitral_plane": plane
        and {
            "applied": plane.applied,
            "with_plane": plane.with_plane and asdict(plane.with_plane),
            "without_plane": plane.without_plane and asdict(plane.without_plane),
            "view_shifts_mm": {role: shift.round(2).tolist() for role, shift in plane.shifts_mm.items()},
        },
        "provenance": asdict(result.provenance),
    }


def _contours(result: Result, mask: np.ndarray) -> dict[str, Any]:
    study, contours, plane = result.study, result.contours, result.mitral_plane
    right, sides = contours.right_radii_mm, contours.cut_sides
    return {
        "format_version": FORMAT_VERSION,
        "slice_distance_mm": study.slice_distance_mm,
        "mask_crc32": checksums(mask).tolist(),
        "mitral_points_mm": {role: points.round(2).tolist() for role, points in result.mitral_points_mm.items()},
        "mitral_plane": plane
        and {"centre_mm": plane.centres_mm.round(2).tolist(), "normal": plane.normals.round(4).tolist()},
        "slices": [
            {
                "slice": study.slice_number(index),
                "origin_mm": cine.plane.origin_mm.tolist(),
                "axes": cine.plane.axes.tolist(),
                "pixel_mm": cine.plane.pixel_mm,
                "shape": cine.plane.shape,
                "share": contours.shares[index].tolist(),
                "centre_mm": contours.centres_mm[index].tolist(),
                "endocardium_mm": contours.radii_mm[index, :, ENDO].tolist(),
                "epicardium_mm": contours.radii_mm[index, :, EPI].tolist(),
                "right_ventricle_mm": None if right is None else right[index].tolist(),
                "cut_side": None if sides is None else sides[index].tolist(),
            }
            for index, cine in enumerate(study.short_axis)
        ],
    }
