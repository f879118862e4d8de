"""`lvbundle inspect`, and roles through each interface."""

import json
import re

import pytest
from dicom_forms import save
from exports import as_series
from monai.bundle import ConfigParser

import lvbundle
from lvbundle.cli import main
from lvbundle.options import BUNDLE_ROOT
from lvbundle.roles import CHOSEN


def rows(text):
    return [re.split(" {2,}", line.strip()) for line in text.splitlines()]


def test_the_table_has_the_roles_of_the_result_and_nothing_is_written(
    clean_folder, result, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert main(["inspect", str(clean_folder)]) == 0
    title, _, *table = rows(capsys.readouterr().out)
    assert title == ["study"]
    assert table == [
        [str(each.number), each.description, f"{14 if each.number == 1 else 1} x 10", each.role, each.reason]
        for each in result.series
    ]
    assert not any(tmp_path.iterdir())


def test_the_right_ventricles_views_of_a_real_study_are_unused(data, capsys):
    assert main(["inspect", str(data / "studies" / "bivme.zip")]) == 0
    printed = capsys.readouterr().out
    roles = [row[3] for row in rows(printed)[2:-1]]
    assert roles == ["short_axis"] * 6 + ["four_chamber", "three_chamber", "two_chamber", "unused", "unused"]
    assert "patient1" not in printed


def test_an_open_cycle_and_distant_slices_are_listed(originals, tmp_path, capsys):
    slices = [image for start in (0, 20, 40) for image in originals[start : start + 10]]
    assert main(["inspect", str(save(as_series(slices, 1, NominalInterval=1500), tmp_path))]) == 0
    cycle, distance = capsys.readouterr().out.splitlines()[-2:]
    assert "Review: The cine skips part of the heartbeat" in cycle
    assert "mm apart" in distance


def test_a_study_that_cannot_be_analysed_gets_its_table_as_plain_text(originals, tmp_path, capsys):
    save(as_series(originals[:30], 4, ScanningSequence="IR", SeriesDescription="LGE\x1b[2J\r\x07"), tmp_path / "a")
    with pytest.raises(SystemExit, match="1"):
        main(["inspect", str(tmp_path / "absent"), str(tmp_path / "a")])
    printed = capsys.readouterr().out
    assert ["4", "LGE_[2J__", "3 x 10", "unused"] in [row[:4] for row in rows(printed)]
    assert "inversion-recovery" in printed
    assert printed.count("Cannot be analysed") == 2
    assert printed.replace("\n", "").isprintable()
    assert "PHANTOM" not in printed.upper()


def test_a_chosen_role_reaches_the_results_and_a_wrong_one_leaves_them_alone(clean_folder, tmp_path, capsys):
    command = ["analyze", str(clean_folder), "-o", str(tmp_path), "--method", "regression", "--role", "2,3=unused"]
    assert main([*command, "--role", "4=three_chamber"]) == 0
    assert main([*command, "--role", "9=unused"]) == 2
    assert "has no series 9" in capsys.readouterr().err
    series = json.loads((tmp_path / "study" / "results.json").read_text())["series"]
    assert [(each["role"], each["reason"]) for each in series[2:]] == [("unused", CHOSEN), ("three_chamber", CHOSEN)]


def test_the_function_takes_roles(clean_folder):
    with pytest.raises(lvbundle.InputError, match=r"Series 2 .* cannot be short_axis"):
        lvbundle.analyze(clean_folder, roles={2: "short_axis"})


@pytest.mark.parametrize("roles", ["2=unused,3=unused", ["2=unused", "3=unused"], {"2": "unused", "3": "unused"}])
def test_the_bundle_takes_roles(roles, clean_folder):
    parser = ConfigParser(ConfigParser.load_config_file(BUNDLE_ROOT / "configs" / "inference.json"))
    parser.update({"dataset_dir": str(clean_folder), "roles": roles})
    assert [str(choice) for choice in parser.get_parsed_content("dataset").choices] == ["2", "3"]
