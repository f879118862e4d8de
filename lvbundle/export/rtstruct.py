"""One phase's contours as an RT Structure Set, which has no time axis."""

from collections.abc import Iterable

import highdicom as hd
import numpy as np
from pydicom.dataset import Dataset
from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage

from lvbundle.export import notes
from lvbundle.export.instances import CAUTION, PRODUCT, by_study_and_series, dataset_of, new_series, phase_title
from lvbundle.export.labels import BORDERS, Border, outlines_mm
from lvbundle.export.sources import Reference, Sources
from lvbundle.result import STORED_DECIMALS, Result

STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"
"""Retired, but what planning systems expect in a reference to a study."""


def structure_set(result: Result, mask: np.ndarray, phase: int, sources: Sources, series_number: int) -> Dataset:
    title, images = phase_title(result, phase), sources.of_phase(phase)
    contours: dict[Border, list[Dataset]] = {border: [] for border in BORDERS}
    for index, cine in enumerate(result.study.short_axis):
        for border, polygons in outlines_mm(result, mask, index, phase).items():
            contours[border] += [_contour(cine.plane.to_patient(each), images.get(index)) for each in polygons]
    regions = {number: border for number, border in enumerate(BORDERS, 1) if contours[border]}

    rtstruct = hd.SOPClass(
        study_instance_uid=sources.study_uid,
        sop_class_uid=RTStructureSetStorage,
        modality="RTSTRUCT",
        transfer_syntax_uid=ImplicitVRLittleEndian,  # The explicit one holds no contour over 64 kB.
        **new_series(result, series_number, f"contours {title}"),
    )
    rtstruct.OperatorsName = rtstruct.PositionReferenceIndicator = None
    rtstruct.FrameOfReferenceUID = sources.frame_of_reference_uid
    rtstruct.StructureSetLabel = title
    rtstruct.StructureSetName = rtstruct.SeriesDescription
    rtstruct.StructureSetDescription = " ".join([f"{CAUTION}.", *notes.edits(result)])[:1024]
    rtstruct.StructureSetDate, rtstruct.StructureSetTime = rtstruct.InstanceCreationDate, rtstruct.InstanceCreationTime
    rtstruct.ApprovalStatus = "UNAPPROVED"
    rtstruct.ReferencedFrameOfReferenceSequence = [_frame_of_reference(sources, images.values())]
    rtstruct.StructureSetROISequence = [
        dataset_of(
            ROINumber=number,
            ROIName=f"{border.name} {title}",
            ReferencedFrameOfReferenceUID=sources.frame_of_reference_uid,
            ROIGenerationAlgorithm="SEMIAUTOMATIC" if result.edits else "AUTOMATIC",
            ROIGenerationDescription=f"{PRODUCT} {result.provenance.version}",
        )
        for number, border in regions.items()
    ]
    rtstruct.ROIContourSequence = [
        dataset_of(ReferencedROINumber=number, ROIDisplayColor=list(border.colour), ContourSequence=contours[border])
        for number, border in regions.items()
    ]
    rtstruct.RTROIObservationsSequence = [
        dataset_of(
            ObservationNumber=number, ReferencedROINumber=number, RTROIInterpretedType="ORGAN", ROIInterpreter=""
        )
        for number in regions
    ]
    return rtstruct


def _contour(points_mm: np.ndarray, image: Reference | None) -> Dataset:
    contour = dataset_of(ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=len(points_mm))
    # pydicom would make and check an object for each number. The implicit syntax stores no VR, so bytes will do.
    text = "\\".join(map(str, points_mm.ravel().round(STORED_DECIMALS).tolist())).encode()
    contour.add_new("ContourData", "OB", text + b" " * (len(text) % 2))
    if image:
        contour.ContourImageSequence = [image.item()]
    return contour


def _frame_of_reference(sources: Sources, images: Iterable[Reference]) -> Dataset:
    frame = dataset_of(FrameOfReferenceUID=sources.frame_of_reference_uid)
    studies = [
        dataset_of(
            ReferencedSOPClassUID=STUDY_CLASS,
            ReferencedSOPInstanceUID=study_uid,
            RTReferencedSeriesSequence=[
                dataset_of(SeriesInstanceUID=uid, ContourImageSequence=[each.item() for each in references])
                for uid, references in series.items()
            ],
        )
        for study_uid, series in by_study_and_series(images).items()
    ]
    if studies:
        frame.RTReferencedStudySequence = studies
    return frame
