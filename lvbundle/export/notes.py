"""The sentences that go with the numbers, in the structured report and on the summary page."""

from lvbundle.derived import readings
from lvbundle.io.dicom.cines import group_by
from lvbundle.report.edits import edit_sentences
from lvbundle.result import Result


def omissions(result: Result) -> list[str]:
    """A sentence for each reason that measures have no value."""
    lacking = [(each.scalar.label, each.reason) for each in readings(result) if each.value is None]
    if result.measures.segments is None:
        lacking.append(("AHA segments", result.measures.reasons["segments"]))
    groups = group_by(lacking, lambda each: each[1])
    return [f"{', '.join(label for label, _ in group)}: {group[0][1]}" for group in groups]


def edits(result: Result) -> list[str]:
    """What a reader did, if anything."""
    return [f"Edited by a reader{edit_sentences(result.edits)}"] if result.edits else []


def basis(result: Result) -> list[str]:
    """The phases, and the facts that the measures rest on. A user may have supplied some."""
    study, ends = result.study, {"LV": result.phases, "RV": result.measures.rv_phases}
    sentences = [f"{side} ED is phase {at.ed} and ES phase {at.es}." for side, at in ends.items() if at.ed is not None]
    sentences.append("Slices and phases count from 0.")
    facts = {
        "Heart rate {:.0f}/min.": study.heart_rate_bpm,
        "Height {:.2f} m.": study.subject.height_m,
        "Weight {:.1f} kg.": study.subject.weight_kg,
    }
    sentences += [text.format(value) for text, value in facts.items() if value is not None]
    if (result.contours.shares[:, list(result.phases.named.values())] % 1).any():
        sentences.append("A slice that counts only in part is outlined to that share of its area.")
    return sentences
