"""What the headers say of the subject and the heartbeat."""

import pytest
from dicom_forms import enhanced, save
from exports import read

from lvbundle.io.dicom.facts import subject_of
from lvbundle.io.dicom.images import Visit
from lvbundle.phantom import Phantom, datasets
from lvbundle.study import Identifiers, Subject

BLANK = Visit("20240229", "", "", "", "", None, None)


@pytest.fixture
def images():
    return list(datasets(Phantom(phases=6, slices=3, shape=(12, 12), pixel_mm=(4, 4), long_axes=(), cycle_ms=750)))


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"age": "045Y", "birth_date": "19600101"}, {"age_years": 45}),
        ({"age": "018M", "sex": "f"}, {"age_years": 1.5, "sex": "F"}),
        ({"age": "003D"}, {"age_years": 0.008}),
        ({"age": "000Y", "birth_date": "19840229"}, {"age_years": 40}),
        ({"birth_date": "19840301"}, {"age_years": 39}),
        ({"birth_date": "19830717"}, {"age_years": 40}),
        ({"birth_date": "20220228"}, {"age_years": 2}),
        ({"birth_date": "20220811"}, {"age_years": 1.5}),
        ({"birth_date": "20240226"}, {"age_years": 0.042}),
        ({"age": "999Y", "sex": "O"}, {}),
        ({"birth_date": "19000101", "date": "20100101"}, {}),
        ({"birth_date": "20240229"}, {}),
        ({"birth_date": "20300101"}, {}),
        ({"birth_date": "19600101", "date": "20120000"}, {}),
        ({"height": 0, "weight": 0}, {}),
        ({"height": 175, "weight": 70}, {"weight_kg": 70}),
        ({"height": 1.75, "weight": 70_000}, {"height_m": 1.75}),
        ({"height": 1.75, "weight": 7}, {}),
        ({"height": 0.5, "weight": 3.2}, {"height_m": 0.5, "weight_kg": 3.2}),
    ],
)
def test_placeholders_and_absurd_values_are_unknown(tags, expected):
    assert subject_of(BLANK._replace(**tags)) == Subject(**expected)


@pytest.mark.parametrize("export", [list, lambda images: [enhanced(images)]], ids=["classic", "enhanced"])
def test_a_study_has_its_subject_and_its_times(export, images, tmp_path):
    for image in images:
        image.update({"PatientBirthDate": "19840229", "StudyDate": "20240229", "PatientSex": "M"})
        image.update({"PatientSize": 1.8, "PatientWeight": 81, "StudyInstanceUID": "1.2.3"})
        image.TriggerTime += 5
    study = read(save(export(images[1:]), tmp_path))
    assert study.subject == Subject(40, "M", 1.8, 81)
    assert study.identifiers == Identifiers("Synthetic^Phantom", "PHANTOM", "1984-02-29", "2024-02-29", "1.2.3")
    assert (study.heart_rate_bpm, study.phase_times_ms) == (80, (5, 130, 255, 380, 505, 630))
    assert "PHANTOM" not in repr(study)


@pytest.mark.parametrize(("interval_ms", "rate_bpm", "expected"), [(0, 72, 72), (65535, 0, None), (None, None, None)])
def test_without_an_interval_only_a_stated_heart_rate_counts(interval_ms, rate_bpm, expected, images, tmp_path):
    for image in images:
        image.NominalInterval, image.HeartRate = interval_ms, rate_bpm
    study = read(save(images, tmp_path))
    assert (study.heart_rate_bpm, study.periodic) == (expected, True)


def test_without_trigger_times_the_phases_have_none(images, tmp_path):
    for image in images:
        del image.TriggerTime
    assert read(save(images, tmp_path)).phase_times_ms is None


def test_a_real_studys_malformed_dates_give_no_age(data):
    study = read(data / "studies" / "SCD0000101.zip")
    assert (study.subject, study.identifiers.study_date) == (Subject(), "20120000")
    assert (study.heart_rate_bpm, study.phase_times_ms[:2]) == (79.05, (18.99, 56.96))
