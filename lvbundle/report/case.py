"""`report.html`: one case, to review on a screen or to print on one page."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from lvbundle.derived import CONVENTIONS
from lvbundle.io.overview import plane_aside
from lvbundle.io.reference_file import SEXES, ReferenceRange
from lvbundle.report import charts
from lvbundle.report.edits import edit_sentences
from lvbundle.report.long_axes import long_axes, roles_shown
from lvbundle.report.numbers import footnotes, grouped, reference_note
from lvbundle.report.page import render
from lvbundle.report.pictures import CONTEXT, frame_bytes
from lvbundle.report.stack import STEP_MM, short_axes
from lvbundle.result import Result

USUAL_CYCLE_MS = 1000.0
"""For playing a cine whose heart rate is unknown."""
FACTS = {
    "age_years": "{:.3g} years",
    "sex": "{}",
    "height_m": "{:.2f} m",
    "weight_kg": "{:.4g} kg",
    "heart_rate_bpm": "{:.0f} bpm",
}
MOST_STILLS = 20
"""Of one phase, on paper."""


def case_report(
    result: Result,
    name: str,
    identifiers: bool = False,
    reference: ReferenceRange | None = None,
    earlier: Path | None = None,
) -> bytes:
    """`earlier` is the case's last report, if any. It has the long-axis pictures that a stored case lacks."""
    study, roles = result.study, roles_shown(result)
    most_bytes = frame_bytes((len(study.short_axis) + len(roles)) * study.phases)
    views, curve = long_axes(result, most_bytes, earlier), charts.volume_curve(result)
    groups = grouped(result, reference)
    return render(
        "case.html",
        ["case.css", "player.css", "print.css"],
        ["drawing.js", "player.js"],
        result=result,
        name=name,
        facts=_facts(result, identifiers),
        study_uid=study.identifiers.study_uid if identifiers else None,
        groups=groups,
        footnotes=footnotes(result),
        reference_note=reference and reference_note(result, reference, groups),
        conventions=CONVENTIONS,
        edits=result.edits and edit_sentences(result.edits),
        aside=plane_aside(result),
        player=_player(result, curve, most_bytes),
        long_axes=views,
        has_long_axes=bool(roles),
        curve=curve,
        bulls_eyes=charts.bulls_eyes(result),
        shades=charts.SHADES,
        stills=_stills(result, MOST_STILLS - len(views["views"])),
    )


def _facts(result: Result, identifiers: bool) -> list[str]:
    study, subject = result.study, result.study.subject
    labels = {"patient_name": "", "patient_id": "ID ", "birth_date": "born ", "study_date": "scanned "}
    facts = [label + text for key, label in labels.items() if identifiers and (text := getattr(study.identifiers, key))]
    known = asdict(subject) | {
        "sex": subject.sex and SEXES[subject.sex.lower()],
        "heart_rate_bpm": study.heart_rate_bpm,
    }
    for key, form in FACTS.items():
        if known[key] is not None:
            facts.append(form.format(known[key]) + " (given)" * (key in result.supplied))
    facts.append(f"{len(study.short_axis)} slices, {study.slice_distance_mm:.1f} mm apart")
    facts.append(
        f"{study.phases} phase" + "s" * (study.phases > 1) + " (times given)" * ("frame_times_ms" in result.supplied)
    )
    return facts


def _player(result: Result, curve: charts.Curve | None, most_bytes: int) -> dict[str, Any]:
    study, ends = result.study, result.phases.named
    names = [f"Phase {phase}" for phase in range(study.phases)]
    for label, phase in ends.items():
        names[phase] = f"{names[phase]} · {label}" if len(ends) > 1 else names[phase]
    if study.phase_times_ms:
        names = [f"{name} · {time_ms:.0f} ms" for name, time_ms in zip(names, study.phase_times_ms, strict=True)]
    volumes = [f"LV {volume_ml:.1f} mL" for volume_ml in result.left_ventricle.volume_curve_ml]
    if right_ml := result.measures.rv_volume_curve_ml:
        volumes = [f"{left} · RV {volume_ml:.1f} mL" for left, volume_ml in zip(volumes, right_ml, strict=True)]
    body = result.contours.body(result.phases.ed or 0)
    return {
        "slices": short_axes(result, most_bytes),
        "first_slice": int(body[len(body) // 2]),
        "phases": study.phases,
        "ends": ends,
        "phase_names": names,
        "volume_names": volumes,
        "curve_xs": curve and curve.xs,
        "cycle_ms": 60_000 / study.heart_rate_bpm if study.heart_rate_bpm else USUAL_CYCLE_MS,
        "step_mm": STEP_MM,
        "context": CONTEXT,
    }


def _stills(result: Result, most: int) -> list[int]:
    """The slices for paper: those of the ventricle and one beyond each end, evenly thinned if too many."""
    counted = np.flatnonzero(result.contours.shares[:, list(result.phases.named.values())].any(axis=1))
    first, last = max(counted[0] - 1, 0), min(counted[-1] + 1, len(result.study.short_axis) - 1)
    return np.linspace(first, last, min(last - first + 1, most)).round().astype(int).tolist()
