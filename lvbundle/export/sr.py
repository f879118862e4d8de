"""The measures and the quality verdict as a TID 1500 measurement report."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any
from uuid import NAMESPACE_OID, uuid5

import highdicom as hd
from pydicom.dataset import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import UID

from lvbundle.derived import CONVENTIONS, Reading, readings
from lvbundle.derived.scalars import RIGHT
from lvbundle.export import concepts, notes
from lvbundle.export.instances import CAUTION, PRODUCT, SR_SERIES, dataset_of, in_ascii, new_series, new_uid, stand_in
from lvbundle.export.sources import Reference, Sources
from lvbundle.io.dicom.cines import group_by
from lvbundle.result import Result
from lvbundle.study import CAVITY, MYOCARDIUM

Group = hd.sr.MeasurementsAndQualitativeEvaluations | hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations
OF_A_SEGMENT = {"edv_ml": (CAVITY, "ED"), "esv_ml": (CAVITY, "ES"), "mass_g": (MYOCARDIUM, "ED")}


def structured_report(result: Result, segs: Mapping[int, Sequence[Dataset]], sources: Sources) -> Dataset:
    """`segs` are the segmentations of ED and ES, by phase."""
    device = hd.sr.DeviceObserverIdentifyingAttributes(f"2.25.{uuid5(NAMESPACE_OID, PRODUCT).int}", PRODUCT)
    content = hd.sr.MeasurementReport(
        hd.sr.ObservationContext(observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)),
        concepts.CARDIAC_MRI,
        [_verdict(result), *_scalars(result, segs, sources)],
    )
    evidence = [Reference.to(seg) for parts in segs.values() for seg in parts]
    evidence += [image for phase in segs for image in sources.of_phase(phase).values()]
    report = hd.sr.EnhancedSR(
        list(map(stand_in, evidence)), content, is_complete=True, **new_series(result, SR_SERIES, "measurements")
    )
    # highdicom copies and parses all that it is given, in search of references. These are most of it, and have none.
    report.ContentSequence[-1].ContentSequence.extend([group[0] for group in _wall_segments(result)])
    report.CodingSchemeIdentificationSequence = [
        dataset_of(CodingSchemeDesignator=concepts.PRIVATE_SCHEME, CodingSchemeName=f"{PRODUCT} measures and verdicts")
    ]
    return report


def _verdict(result: Result) -> Group:
    made = result.provenance
    settings = [f"method={made.method}", f"volume_rule={made.volume_rule}", f"weights_sha256={made.weights_sha256}"]
    group = _group(
        "Quality and method",
        algorithm_id=hd.sr.AlgorithmIdentification(PRODUCT, made.version, settings),
        qualitative_evaluations=[
            hd.sr.QualitativeEvaluation(concepts.VERDICT, concepts.VERDICTS[result.quality.status]),
            hd.sr.QualitativeEvaluation(concepts.ORIGIN, concepts.EDITED if result.edits else concepts.AUTOMATIC),
        ],
    )
    _add_text(group, codes.DCM.QualityFinding, (f"{flag.code}: {flag.message}" for flag in result.quality.flags))
    comments = (f"{CAUTION}.", *notes.edits(result), *CONVENTIONS, " ".join(notes.basis(result)))
    _add_text(group, codes.DCM.Comment, comments)
    _add_text(group, concepts.NOT_MEASURED, notes.omissions(result))
    return group


def _scalars(result: Result, segs: Mapping[int, Sequence[Dataset]], sources: Sources) -> Iterator[Group]:
    measured = [each for each in readings(result) if each.value is not None]
    for reading in (each for each in measured if each.scalar.key in OF_A_SEGMENT):
        label, end = OF_A_SEGMENT[reading.scalar.key]
        phase = result.phases.named.get(end, 0)
        papillary = codes.DCM.PapillaryMuscleIncluded if label == CAVITY else codes.DCM.PapillaryMuscleExcluded
        facts = [hd.sr.QualitativeEvaluation(codes.DCM.PapillaryMuscleIncludedExcluded, papillary)]
        if end in result.phases.named:
            facts.append(hd.sr.QualitativeEvaluation(concepts.CYCLE_PHASE, concepts.ENDS[end]))
        yield _of_segment(segs[phase], label, sources.of_phase(phase).values(), _measurement(reading), facts)
    for group in group_by((each for each in measured if each.scalar.key not in OF_A_SEGMENT), _group_name):
        site = concepts.RIGHT_VENTRICLE if _group_name(group[0]) == RIGHT else concepts.LEFT_VENTRICLE
        yield _group(_group_name(group[0]), site, measurements=list(map(_measurement, group)))
    if (rate_bpm := result.study.heart_rate_bpm) is not None:
        yield _group("Heart rate", measurements=[_number(concepts.HEART_RATE, rate_bpm, "{H.B.}/min")])


def _group_name(reading: Reading) -> str:
    return reading.scalar.group


def _of_segment(
    parts: Sequence[Dataset],
    label: int,
    images: Collection[Reference],
    measurement: hd.sr.Measurement,
    facts: list[hd.sr.QualitativeEvaluation],
) -> Group:
    seg, segment = parts[0], parts[0].SegmentSequence[label - 1]
    structure = hd.sr.CodedConcept.from_dataset(segment.SegmentedPropertyTypeCodeSequence[0])
    content: dict[str, Any] = {
        "tracking_identifier": hd.sr.TrackingIdentifier(segment.TrackingUID, segment.TrackingID),
        "finding_type": structure,
        "finding_sites": [hd.sr.FindingSite(structure)],
        "measurements": [measurement],
        "qualitative_evaluations": facts,
    }
    # TID 1411 points to one object only, and must list its sources. DCMTK drops a report with a malformed UID in it.
    if len(parts) > 1 or not images or not all(UID(each.instance_uid).is_valid for each in images):
        return hd.sr.MeasurementsAndQualitativeEvaluations(**content)
    source_images = [
        hd.sr.SourceImageForSegmentation(
            each.class_uid, each.instance_uid, [each.frame_number] if each.frame_number else None
        )
        for each in images
    ]
    link = hd.sr.ReferencedSegment(seg.SOPClassUID, seg.SOPInstanceUID, label, source_images=source_images)
    return hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(referenced_segment=link, **content)


def _wall_segments(result: Result) -> Iterator[Group]:
    for segment in result.measures.segments or ():
        measurements = [
            _number(concepts.ED_THICKNESS, segment.ed_thickness_mm, "mm"),
            _number(concepts.ES_THICKNESS, segment.es_thickness_mm, "mm"),
            _number(concepts.THICKENING, segment.thickening_percent, "%"),
        ]
        yield _group(f"AHA segment {segment.number}", concepts.aha_segment(segment), measurements=measurements)


def _group(name: str, site: Code | None = None, **content: Any) -> Group:
    sites = [hd.sr.FindingSite(site)] if site else None
    tracking = hd.sr.TrackingIdentifier(new_uid(), name)
    return hd.sr.MeasurementsAndQualitativeEvaluations(tracking, finding_sites=sites, **content)


def _measurement(reading: Reading) -> hd.sr.Measurement:
    assert reading.value is not None
    return _number(concepts.QUANTITIES[reading.scalar.key], reading.value, reading.scalar.ucum)


def _number(concept: Code, value: float, ucum: str) -> hd.sr.Measurement:
    return hd.sr.Measurement(concept, float(value), concepts.unit(ucum))


def _add_text(group: Group, concept: Code, sentences: Iterable[str]) -> None:
    group[0].ContentSequence.extend([hd.sr.TextContentItem(concept, in_ascii(each), "CONTAINS") for each in sentences])
