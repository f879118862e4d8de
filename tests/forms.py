"""Ways to export a study that must all read as the clean one."""

import random

import numpy as np
from dicom_forms import enhanced, group, set_pixels
from exports import a_uid_per_file, as_series, in_slice, mirror, stack, transpose
from pydicom.uid import LegacyConvertedEnhancedMRImageStorage, generate_uid
from sources import IN_STACK, PHASES, SLICES

FORMS = [a_uid_per_file]


def form(export):
    FORMS.append(export)
    return export


@form
def series_per_slice(images):
    slices = [in_slice(images, index) for index in range(SLICES)]
    return [image for index, cine in enumerate(slices) for image in as_series(cine, 20 + index * 5 % SLICES)]


@form
def series_per_phase(images):
    return [image for phase in range(PHASES) for image in as_series(stack(images)[phase::PHASES], 20 + phase)]


@form
def one_series_for_all_planes(images):
    return as_series(images, 7)


@form
def scrambled_instance_numbers(images):
    for image, number in zip(images, random.Random(0).sample(range(999), len(images)), strict=True):
        image.InstanceNumber = number
    return images


@form
def no_trigger_times(images):
    for image in images:
        del image.TriggerTime
        image.pop("AcquisitionDateTime", None)
    return images


@form
def a_heart_rate_per_slice(images):
    for index in range(SLICES):
        for image in in_slice(images, index):
            image.NominalInterval = round(image.NominalInterval * (1 + index / 30))
            image.TriggerTime = round(image.TriggerTime * (1 + index / 30), 2)
    return images


@form
def misleading_slice_tags(images):
    for image in images:
        image.SliceThickness, image.SpacingBetweenSlices, image.SliceLocation = 3, 5, 0
    return images


@form
def every_file_twice(images):
    return images + images


@form
def one_slice_twice_with_new_uids(images):
    return images + as_series(in_slice(images, 5), 1, SeriesInstanceUID=images[0].SeriesInstanceUID)


@form
def a_later_map_of_one_slice(images):
    return images + as_series(in_slice(images, 5)[:1:-1], 9, TriggerTime=700, CardiacNumberOfImages=1)


@form
def slice_acquired_again(images):
    again = as_series(in_slice(images, 5), 9)
    for image in in_slice(images, 5):
        set_pixels(image, image.pixel_array[::-1])
    return images + again


@form
def beside_other_sequences(images):
    others = [
        *as_series(stack(images), 11, FlipAngle=12, SeriesDescription="tagging"),
        *as_series(stack(images), 12, ScanningSequence=["GR", "IR"]),
        *as_series(stack(images), 13, ImageType=["ORIGINAL", "PRIMARY", "P"]),
        *as_series(stack(images)[::PHASES], 14, SeriesDescription="localiser"),
    ]
    for image in others:
        set_pixels(image, image.pixel_array[::-1])
    return images + others


@form
def signed_and_rescaled(images):
    for image in images:
        set_pixels(image, image.pixel_array.astype(np.int16) * 2 - 100)
        image.RescaleSlope, image.RescaleIntercept = 0.5, 50
    return images


@form
def enhanced_stack(images):
    return [enhanced(stack(images))]


@form
def enhanced_slices(images):
    return [enhanced(in_slice(images, index)) for index in range(SLICES)]


@form
def one_slice_transposed(images):
    for image in in_slice(images, 4):
        transpose(image)
    return images


@form
def one_slice_mirrored(images):
    for image in in_slice(images, 4):
        mirror(image)
    return images


@form
def phase_major(images):
    for number, image in enumerate(stack(images)):
        image.InstanceNumber = number % PHASES * SLICES + number // PHASES
    return images


@form
def phase_major_without_trigger_times(images):
    return no_trigger_times(phase_major(images))


@form
def order_in_temporal_positions(images):
    for number, image in enumerate(images):
        image.TemporalPositionIdentifier = number % PHASES + 1
    return no_trigger_times(scrambled_instance_numbers(images))


@form
def order_in_acquisition_times(images):
    for number, image in enumerate(images):
        image.AcquisitionTime = f"1200{number * 0.09:06.3f}"
    return no_trigger_times(scrambled_instance_numbers(images))


@form
def no_uids(images):
    for image in images:
        del image.StudyInstanceUID, image.SeriesInstanceUID, image.FrameOfReferenceUID
    return images


@form
def descriptions_in_other_scripts(images):
    for image in images:
        image.SpecificCharacterSet, image.SeriesDescription = (
            ("ISO_IR 100", "4CH höher") if image.SeriesNumber == 1 else ("GB18030", "短轴 SAX")
        )
    return images


@form
def a_scale_per_series(images):
    for index in range(SLICES):
        for image in in_slice(images, index):
            set_pixels(image, image.pixel_array * (index + 1))
            image.RescaleSlope, image.RescaleIntercept = round(1 / (index + 1), 8), 0
    return series_per_slice(images)


@form
def slice_acquired_again_in_its_series(images):
    again = as_series(in_slice(images, 5), 1, SeriesInstanceUID=images[0].SeriesInstanceUID)
    for image in again:
        image.InstanceNumber += 500
        image.AcquisitionTime = "235900"
    for image in in_slice(images, 5):
        image.TriggerTime = round(image.TriggerTime * 1.04, 2)
        set_pixels(image, image.pixel_array[::-1])
    return images + again


@form
def slice_acquired_again_without_a_phase_count(images):
    images = slice_acquired_again_in_its_series(images)
    for image in images:
        del image.CardiacNumberOfImages
    return images


@form
def phases_numbered_in_two_passes(images):
    for number, image in enumerate(images):
        image.InstanceNumber = number + number % 2 * 500
        del image.CardiacNumberOfImages
    return images


@form
def a_study_uid_per_series(images):
    uids = {image.SeriesInstanceUID: generate_uid() for image in images}
    for image in images:
        image.StudyInstanceUID = image.FrameOfReferenceUID = uids[image.SeriesInstanceUID]
    return images


@form
def a_study_uid_per_slice(images):
    return a_study_uid_per_series(series_per_slice(images) + images[IN_STACK:])


@form
def a_study_uid_per_phase(images):
    return a_study_uid_per_series(series_per_phase(images))


@form
def a_study_uid_per_series_beside_other_sequences(images):
    return a_study_uid_per_series(beside_other_sequences(images))


@form
def beside_perfusion_with_trigger_times(images):
    jittering, counting = as_series(stack(images), 11), as_series(stack(images), 12)
    for number, (one, other) in enumerate(zip(jittering, counting, strict=True)):
        one.TriggerTime, other.TriggerTime = 300 + number % PHASES * 2.5, number % PHASES * 850
        set_pixels(one, one.pixel_array[::-1])
        set_pixels(other, other.pixel_array[::-1])
    return images + jittering + counting


@form
def enhanced_beside_tagging_at_a_large_flip_angle(images):
    tagged = enhanced(as_series(stack(images), 9))
    tagged.SharedFunctionalGroupsSequence[0].update(group(MRImagingModifierSequence={"Tagging": "GRID"}))
    set_pixels(tagged, tagged.pixel_array[:, ::-1])
    return [*enhanced_stack(images), tagged]


@form
def enhanced_with_a_trigger_time_in_its_header(images):
    (file,) = enhanced_stack(images)
    file.TriggerTime = 40
    return [file]


def enhanced_in_no_order(images, sequence, tags):
    """Without trigger times. `tags` gives a frame's attributes from its slice and phase."""
    order = random.Random(2).sample(range(IN_STACK), IN_STACK)
    file = enhanced([images[number] for number in order])
    for number, frame in zip(order, file.PerFrameFunctionalGroupsSequence, strict=True):
        frame.CardiacSynchronizationSequence[0].NominalCardiacTriggerDelayTime = 0
        frame.update(group(**{sequence: tags(*divmod(number, PHASES))}))
    return [file]


@form
def order_in_percentages_of_the_cycle(images):
    return enhanced_in_no_order(
        images, "CardiacSynchronizationSequence", lambda _, phase: {"NominalPercentageOfCardiacPhase": 12.5 * phase}
    )


@form
def order_in_temporal_position_indices(images):
    return enhanced_in_no_order(images, "FrameContentSequence", lambda _, phase: {"TemporalPositionIndex": phase + 1})


@form
def order_in_dimension_indices(images):
    return enhanced_in_no_order(
        images,
        "FrameContentSequence",
        lambda index, phase: {"TemporalPositionIndex": 1, "DimensionIndexValues": [1, index + 1, phase + 1]},
    )


@form
def a_concatenation_without_trigger_times(images):
    ordered = [image for phase in range(PHASES) for image in stack(images)[phase::PHASES]]
    files = [enhanced(ordered[start : start + 2 * SLICES]) for start in range(0, IN_STACK, 2 * SLICES)]
    for number, file in enumerate(files):
        file.InstanceNumber, file.ConcatenationFrameOffsetNumber = 1, number * 2 * SLICES
        file.pop("AcquisitionDateTime", None)
        for frame in file.PerFrameFunctionalGroupsSequence:
            del frame.CardiacSynchronizationSequence
    return files


@form
def legacy_converted_beside_late_enhancement(images):
    ordered, files = stack(images)[::-1], []
    for number, sequence in ((1, "GR"), (9, ["GR", "IR"])):
        file = enhanced(as_series(ordered, number))
        file.SOPClassUID = LegacyConvertedEnhancedMRImageStorage
        del file.ScanningSequence
        shared = group(UnassignedSharedConvertedAttributesSequence={"ScanningSequence": sequence})
        file.SharedFunctionalGroupsSequence[0].update(shared)
        for image, frame in zip(ordered, file.PerFrameFunctionalGroupsSequence, strict=True):
            del frame.CardiacSynchronizationSequence
            frame.update(group(UnassignedPerFrameConvertedAttributesSequence={"TriggerTime": image.TriggerTime}))
        files.append(file)
    return files


@form
def an_enhanced_slice_acquired_again(images):
    again, earlier = enhanced(in_slice(images, 3)), enhanced_slices(images)
    set_pixels(earlier[3], earlier[3].pixel_array[:, ::-1])
    again.AcquisitionDateTime, again.InstanceNumber = "20240704235900+0100", 1
    for file in earlier:
        file.AcquisitionDateTime = "20240704120000+0100"
    return [*earlier, again]


@form
def monochrome1(images):
    for image in images:
        set_pixels(image, 4095 - image.pixel_array, "MONOCHROME1")
    return images
