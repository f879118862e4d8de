"""Heart rate, body size and frame times from the user: they reach their own case and no other."""

import csv
import json
import shutil

import pytest
from monai.bundle import ConfigParser

from lvbundle import InputError, analyze
from lvbundle.cli import main
from lvbundle.facts import Facts
from lvbundle.io.stored_case import read_case
from lvbundle.io.subjects import facts_by_case, read_subjects
from lvbundle.options import BUNDLE_ROOT


@pytest.fixture
def found_already(result, monkeypatch):
    """The networks' work is taken from the shared result."""
    monkeypatch.setattr("lvbundle.combined.CombinedMethod.__call__", lambda *_: result.segmentation)


def run(*arguments):
    return main(list(map(str, arguments)))


def summary(out):
    with (out / "summary.csv").open() as file:
        return {row["case"]: row for row in csv.DictReader(file)}


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"height_m": 172}, "give it in metres"),
        ({"height_m": "1,72"}, "give it in metres"),
        ({"weight_kg": float("nan")}, "in kilograms"),
        ({"height_m": 1.8, "weight_kg": 8}, "Nobody"),
        ({"heart_rate_bpm": 900}, "beats a minute"),
        ({"sex": "x"}, "F or M"),
        ({"frame_times_ms": 0.09}, "give milliseconds"),
        ({"frame_times_ms": [0, 90]}, "2 frame times were given for 10 phases"),
        ({"frame_times_ms": [90, 0]}, "rising"),
    ],
)
def test_an_absurd_value_gets_a_message(facts, message, clean):
    with pytest.raises(InputError, match=message):
        Facts.of(**facts).applied(clean)


def test_frame_times_set_the_heart_rate_unless_it_is_given(clean):
    assert Facts.of(frame_times_ms=100).applied(clean).heart_rate_bpm == 60
    study = Facts.of(frame_times_ms=range(5, 1000, 100), heart_rate_bpm=58).applied(clean)
    assert (study.heart_rate_bpm, study.phase_times_ms[-1]) == (58, 905)


def test_a_table_as_a_spreadsheet_saves_it(tmp_path, caplog):
    path = tmp_path / "subjects.csv"
    path.write_text(
        "\ufeffVisit 1\nCase;Height (cm);Weight (kg);HR;Gender;Weight (lb)\nA;172,5;70;;female;154\nb;;;61;;\n"
    )
    found = facts_by_case(["a", "B", "c"], Facts(), path)
    assert found == {"a": Facts(height_m=1.725, weight_kg=70, sex="F"), "B": Facts(heart_rate_bpm=61), "c": Facts()}
    assert "lacks 1 of the cases" in caplog.text
    assert "'Weight (lb)' is not used" in caplog.text
    with pytest.raises(InputError, match="lists none"):
        facts_by_case(["x"], Facts(), path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("case,height\na,172", "row 2.*centimetres under height_cm"),
        ("case,hr\na,60\nb,6", "row 3.*beats a minute"),
        ("case,age\na,1\nA,2", "twice"),
        ("case,height_m,height_cm\na,1.7,170", "keep one"),
        ("case,size\na,1.7", "none of the columns"),
    ],
)
def test_a_faulty_table_names_the_place(text, message, tmp_path):
    (tmp_path / "subjects.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_subjects(tmp_path / "subjects.csv")


def test_the_function_and_the_bundle_take_them(clean_folder, found_already):
    result = analyze(clean_folder, height_m=1.8, weight_kg=80, heart_rate_bpm=50)
    assert result.measures.cardiac_index_l_min_m2 == pytest.approx(result.left_ventricle.sv_ml * 0.025, abs=0.01)
    parser = ConfigParser(ConfigParser.load_config_file(BUNDLE_ROOT / "configs" / "inference.json"))
    parser.update({"height_m": 1.8, "frame_times_ms": 90, "sex": "m"})
    assert parser.get_parsed_content("evaluator").facts == Facts(height_m=1.8, frame_times_ms=(90,), sex="M")


def test_the_commands_give_each_case_its_own(clean_folder, found_already, tmp_path, capsys):
    other, out, table = shutil.copytree(clean_folder, tmp_path / "other"), tmp_path / "out", tmp_path / "subjects.csv"
    assert run("analyze", clean_folder, other, "-o", out, "--height", 1.8) == 2
    assert "--subjects" in capsys.readouterr().err
    assert not list(out.glob("[!.]*"))

    table.write_text("case,height_m,weight_kg\nstudy,1.8,80\n")
    assert run("analyze", clean_folder, other, "-o", out, "--subjects", table) == 0
    rows = summary(out)
    assert (rows["study"]["bsa_m2"], rows["other"]["bsa_m2"]) == ("2.0", "")
    assert run("measure", out, "--weight", 60) == 2

    stored = json.loads((out / "study" / "results.json").read_text())
    assert run("measure", out / "other", "--height", 1.8, "--weight", 80) == 0
    assert summary(out)["other"] == rows["study"] | {"case": "other"}
    assert json.loads((out / "other" / "results.json").read_text()) == stored | {"case": "other"}
    assert stored["supplied"] == ["height_m", "weight_kg"]
    assert len(read_case(out / "other").result.measures.segments) == 16

    table.write_text("case,height_m,weight_kg\nstudy,1.8,45\n")
    assert run("analyze", clean_folder, "-o", out, "--subjects", table) == 0
    assert summary(out)["study"]["bsa_m2"] == "1.5"
