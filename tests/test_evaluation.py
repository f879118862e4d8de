"""`lvbundle evaluate`, mostly on masks whose scores can be worked out by hand."""

import csv
import json
import subprocess
import sys
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from exports import as_nifti
from scipy import stats

from lvbundle import InputError, Pipeline
from lvbundle.cli import main
from lvbundle.evaluation import Trials, choose_predictor, cohort
from lvbundle.evaluation.calibration import with_crps
from lvbundle.evaluation.overlap import REGIONS, modified_hausdorff_mm, regions_of
from lvbundle.evaluation.report import Report
from lvbundle.evaluation.scoring import as_a_cohort, score
from lvbundle.evaluation.tables import read_references
from lvbundle.evaluation.trial import Drawn, Person, Row, Scan, Trial
from lvbundle.evaluation.volumes import from_labels
from lvbundle.evaluation.whole_cycle import cycle_scores
from lvbundle.io.outputs import as_json
from lvbundle.options import BUNDLE_ROOT
from lvbundle.raster import label_map
from lvbundle.statistics.crps import crps

AFFINE = np.array([[0, 2, 0, -30], [-2, 0, 0, 40], [0, 0, 10, 5], [0, 0, 0, 1]], float)
VOXEL_ML = 0.04
IMAGES = np.random.default_rng(0).integers(255, size=(40, 36, 8, 1), dtype=np.uint8).repeat(2, axis=3)


def boxes(widths=(12, 8), slices=range(1, 7)):
    """A square cavity in a wall, wider at the base, beside a right ventricle: [x, y, slice, phase]."""
    labels = np.zeros((40, 36, 8, len(widths)), np.uint8)
    for phase, width in enumerate(widths):
        for index in slices:
            size = width - 4 * (index == 6)
            labels[10 : 14 + size, 8 : 12 + size, index, phase] = 2
            labels[12 : 12 + size, 10 : 10 + size, index, phase] = 1
            labels[4:10, 8 : 12 + size, index, phase] = 3
    return labels


def put(path, labels, affine=AFFINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(labels if isinstance(labels, nib.Nifti1Image) else nib.Nifti1Image(labels, affine), path)


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put(tmp_path / "images" / "a.nii", IMAGES)
    put(tmp_path / "truth" / "a_gt.nii.gz", boxes())
    return tmp_path


@pytest.fixture
def scored(site, pipeline):
    def run(mask, affine=AFFINE, labels=None):
        put(site / "tool" / "a.nii", mask, affine)
        return score(Trials("images", "truth")[0], choose_predictor(pipeline, masks="tool", labels=labels)).row

    return run


def evaluate(*arguments):
    try:
        return main(["evaluate", *map(str, arguments)])
    except SystemExit as stop:
        return stop.code


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {next(iter(row.values())): row for row in csv.DictReader(file)}


def test_a_missed_basal_slice_costs_what_it_should(scored):
    scores = scored(boxes(slices=range(2, 7))).scores
    edv, esv = (5 * 144 + 64) * VOXEL_ML, (5 * 64 + 16) * VOXEL_ML
    expected = {
        "edv_ml_reference": edv,
        "edv_ml_error": -144 * VOXEL_ML,
        "ef_percent_error": 100 * (esv / edv - (4 * 64 + 16) / (4 * 144 + 64)),
        "mass_g_error": -(256 - 144) * VOXEL_ML * 1.05,
        "dice_cavity_ed": 2 * 640 / (640 + 784),
        "jaccard_cavity_ed": 640 / 784,
        "hd95_mm_cavity_ed": 10,
        "image_dice_cavity": 5 / 6,
        "image_dice_cavity_base": 0,
        "image_dice_cavity_apex": 1,
        "image_mhd_mm_myocardium_mid": 0,
        "missed_images_cavity": 2,
        "base_slices_error_ed": -1,
        "apex_slices_error_ed": 0,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-5)
    assert "image_mhd_mm_cavity_base" not in scores


def test_the_sd_across_phases_is_of_each_slice(scored):
    mask = boxes()
    mask[12:16, 10:18, 2, 1] = 2  # Half of one cavity at ES, which gives a Dice of 2/3.
    assert scored(mask).scores["phase_sd_dice_cavity"] == pytest.approx(np.std([1, 2 / 3], ddof=1) / 6)


def test_the_modified_hausdorff_distance_is_the_larger_mean():
    dot, line = np.zeros((2, 5, 5), bool)
    dot[0, 0] = line[0] = True
    found = modified_hausdorff_mm(np.array([dot, dot & ~dot, line]), np.array([line] * 3), np.array([1.0, 3.0]))
    np.testing.assert_allclose(found, [np.mean([0, 3, 6, 9, 12]), np.nan, 0])


def test_regions_follow_the_taper_and_not_the_order_of_slices():
    regions = ["base", "base", "mid", "mid", "mid", "mid", "apex", "apex"]
    assert [REGIONS[index] for index in regions_of(boxes()[..., 0])] == regions
    assert [REGIONS[index] for index in regions_of(boxes()[:, :, ::-1, 0])] == regions[::-1]


def finer(image):
    halves = np.array([[0.5, 0, 0, -0.25], [0, 0.5, 0, -0.25], [0, 0, 1, 0], [0, 0, 0, 1]])
    return nib.Nifti1Image(np.asarray(image.dataobj).repeat(2, 0).repeat(2, 1), image.affine @ halves)


@pytest.mark.parametrize(
    "change",
    [
        nib.as_closest_canonical,
        lambda image: image.as_reoriented([[2, -1], [0, 1], [1, -1]]),
        lambda image: image.slicer[3:30, 5:30, 1:7],
        finer,
    ],
)
def test_a_mask_on_another_grid_is_placed_by_its_header(change, scored):
    row = scored(change(nib.Nifti1Image(boxes(), AFFINE)))
    assert (row.scores["dice_myocardium"], row.scores["edv_ml_error"]) == (1, 0)


@pytest.mark.parametrize(
    ("mask", "affine", "words"),
    [
        (boxes(), np.diag([2.0, 2, 10, 1]), "another grid"),
        (boxes(), AFFINE + np.outer([4, 0, 0, 0], [0, 0, 0, 1]), "another grid"),
        (boxes()[2:30, 2:30], AFFINE, "another grid"),
        (boxes().transpose(1, 0, 2, 3), AFFINE, "another grid"),
        (boxes().repeat(2, 0).repeat(2, 1), AFFINE, "another grid"),
        (boxes()[..., 0], AFFINE, "1 phases and its images have 2"),
        (np.uint8([0, 3, 2, 1])[boxes()], AFFINE, "another order of labels"),
        (np.uint8([0, 2, 1, 0])[boxes()], AFFINE, "another order of labels"),
        (np.uint8([0, 3, 0, 1])[boxes()], AFFINE, "which ventricle is which"),
        (np.uint8([0, 1, 0, 2])[boxes()], AFFINE, "no wall"),
        (np.uint8([0, 0, 1, 0])[boxes()], AFFINE, "a ring"),
        (boxes() * 85, AFFINE, "the value 85"),
        (boxes() / np.float32(3.5), AFFINE, "fractions"),
    ],
)
def test_a_mask_that_could_be_misread_is_not_scored(mask, affine, words, scored):
    row = scored(mask, affine)
    assert (row.status, row.scores) == ("unscored", {})
    assert words in row.message


def test_stated_labels_are_used_and_still_checked(scored):
    reverse = np.uint8([0, 3, 2, 1])[boxes()]
    reverse[15, 12, 2], reverse[35, 30, 2] = 4, 9
    scores = scored(reverse, labels="Cavity=3+4, myocardium=2, rv=1, ignore=9").scores
    assert scores["dice_cavity"] == scores["dice_rv"] == 1
    assert scored(boxes(), labels="cavity=3,myocardium=2,rv=1").status == "unscored"


def test_what_the_reference_leaves_undrawn_is_not_held_against_a_mask(site, pipeline):
    truth, entries = boxes() % 3, []
    truth[:, :, 1][truth[:, :, 1] == 2] = 0
    for phase, name in enumerate(("ED", "ES")):
        for folder, values in (("images", boxes()), ("truth", truth), ("tool", boxes())):
            put(site / folder / f"b_{name}.nii", values[..., phase])
        files = {"image": f"images/b_{name}.nii", "label": f"truth/b_{name}.nii"}
        entries.append({"subject": "b", "phase": name, **files})
    (site / "list.json").write_text(json.dumps({"test": entries[::-1]}))
    scores = score(Trials("list.json")[0], choose_predictor(pipeline, masks="tool")).row.scores
    assert (scores["dice_myocardium_ed"], scores["images_myocardium"], scores["ef_percent_error"]) == (1, 10, 0)
    assert not {"dice_rv", "mass_g_reference"} & scores.keys()


def test_another_subjects_mask_of_the_same_file_name_is_not_taken(site, pipeline):
    entries = [{"subject": name, "image": f"{name}/ED.nii", "label": f"{name}/ED_gt.nii"} for name in "bc"]
    for file in ("tool/b/ED.nii", *(entry[key] for entry in entries for key in ("image", "label"))):
        put(site / file, boxes()[..., 0])
    (site / "list.json").write_text(json.dumps({"test": entries}))
    rows = [score(trial, choose_predictor(pipeline, masks="tool")).row for trial in Trials("list.json")]
    assert [(row.status, row.scores["dice_cavity"]) for row in rows] == [("ok", 1), ("failed", 0)]
    assert rows[0].scores["volume_ml_error"] == 0


def test_a_structure_counts_unless_the_tool_never_draws_it():
    rows = [Row("a", "ok", scores={"dice_cavity": 1, "dice_rv_ed": 0})]
    assert list(as_a_cohort(rows, {"cavity"})[0].scores) == ["dice_cavity"]
    assert as_a_cohort(rows, {"cavity", "rv"}) == rows


def test_failed_cases_are_counted_shown_and_compared(site, capsys):
    for name in ("=b", "no_mask", "corrupt", "no_reference"):
        put(site / "images" / f"{name}.nii", IMAGES)
    for name in ("=b", "no_mask", "corrupt", "no_study"):
        put(site / "truth" / f"{name}.nii", boxes())
    (site / "images" / "corrupt.nii").write_text("?")
    put(site / "tool" / "a" / "segmentation.nii.gz", boxes())
    put(site / "tool" / "=b.nii", boxes((10, 8)))
    assert evaluate("images", "--reference", "truth", "--masks", "tool", "--worst", 2, "-o", "one") == 1
    assert "Cases: 5 (2 ok, 2 failed, 1 unscored)" in (out := capsys.readouterr().out)
    assert "no case: 1, such as no_study.nii" in out
    cases, figures = table(site / "one" / "cases.csv"), table(site / "one" / "statistics.csv")
    assert [cases[name]["dice_cavity_es"] for name in ("'=b", "no_mask", "corrupt")] == ["1.0", "0.0", "0.0"]
    assert [figures["dice_cavity_es"][key] for key in ("n", "mean")] == ["4", "0.5"]
    assert [figures["edv_ml_error"][key] for key in ("n", "without")] == ["2", "3"]
    assert sorted(path.name for path in (site / "one" / "worst").iterdir()) == ["1-no_mask.png", "2-_b.png"]
    assert (site / "one" / "bland_altman_ef_percent.png").exists()

    assert evaluate("images/a.nii", "--reference", "truth", "--masks", "truth", "-o", "two") == 0
    assert evaluate("two", "--against", "one", "-o", "two") == 0
    assert table(site / "two" / "comparison.csv")["dice_cavity"]["n"] == "1"
    assert (site / "two" / "worst" / "1-a.png").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("images", "--reference"),
        ("images --reference images/none", "cannot be read"),
        ("nowhere --reference truth", "does not exist"),
        ("images --reference truth --ablation no-harmonic", "add --method regression"),
        ("images --reference truth --masks truth --mask-labels 3,2,1", "write it like"),
        ("images --reference truth --against truth", "no readable evaluation.json"),
        ("list.json", "it has training"),
        ("list.json --split training", "entry 1 of training"),
    ],
)
def test_a_mistake_gets_one_line_and_no_files(arguments, words, site, capsys):
    (site / "list.json").write_text('{"training": [{"subject": "a"}]}')
    assert evaluate(*arguments.split(), "-o", "out") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert not (site / "out").exists()


@pytest.mark.parametrize(
    "text",
    [
        "Id,Systole,Diastole\n7.0,50.5,120\n",
        "Id,Volume,Usage\n7_Diastole,120,Public\n7_Systole,50.5,Public\n",
        "Our readings\n\ncase;EDV (mL);ESV (mL)\n007;120;50,5\n",
    ],
)
def test_forms_of_a_table_of_volumes(text, tmp_path):
    (tmp_path / "table.csv").write_text(text)
    assert read_references(tmp_path / "table.csv").measures == {"7": {"edv_ml": 120, "esv_ml": 50.5}}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Id,Systole,Diastole\n7,50,120\n07,55,125\n", "row 3.*one row"),
        ("Id,Systole,Diastole,EF\n7,50,120,0.58\n", "outside 1 to 100"),
        ("Id,Systole,Diastole,Sex\n7,50,120,1\n", "not F or M"),
        ("Id,Volume\n7,120\n", "701_Diastole"),
    ],
)
def test_a_doubtful_table_is_refused(text, words, tmp_path):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=words):
        read_references(tmp_path / "table.csv")


def test_crps_is_the_gaussians_closed_form():
    z = (131.5 - 120) / 15
    exact_ml = 15 * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
    assert crps(np.array([120.0]), np.array([15.0]), np.array([131.5])) == pytest.approx(exact_ml / 600, rel=1e-3)


def volumes(name, found, true, person=None):
    scores = {"edv_ml": found, "esv_ml": found / 2, "edv_ml_reference": true, "esv_ml_reference": true / 2}
    return Row(name, "ok", person or Person(), {key: value for key, value in scores.items() if np.isfinite(value)})


def test_crps_is_calibrated_on_age_and_sex_and_on_other_people():
    people = [Person(None, 20 + 7 * number % 50, ("female", "male")[number % 2]) for number in range(12)]
    true = [130.25 + 6 * n + each.age_years + 20 * (each.sex == "male") for n, each in enumerate(people)]
    rows = [volumes(str(n), 100 + 5 * n, true[n], each) for n, each in enumerate(people)]
    assert max(row.scores["crps"] for row in with_crps(rows)) < 0.001
    assert with_crps([replace(row, person=Person()) for row in rows])[0].scores["crps"] > 0.01

    # The others fit exactly, so an odd case meets a step at the wrong volume: 60 mL off at ED, and 30 at ES.
    odd = volumes("odd", 100, true[0] + 60, people[0])
    twice = [replace(odd, case=name, person=replace(people[0], subject="odd")) for name in ("odd1", "odd2")]
    assert with_crps([*twice, *rows])[0].scores["crps"] == pytest.approx(45 / 600)
    assert with_crps([odd], [odd, *rows])[0].scores["crps"] == pytest.approx(45 / 600)
    assert with_crps([volumes("failed", np.nan, true[0])], rows)[0].scores["crps"] > 0.01
    assert "crps" not in with_crps(rows[:3])[0].scores


@pytest.fixture
def stored(site):
    rows = [volumes(str(n), 100 + 5 * n, 100 + 5 * n + n % 3) for n in range(12)]
    (site / "one").mkdir()
    figures = Report([replace(row, scores={"crps": 0.5, **row.scores}) for row in rows], {}).figures
    (site / "one" / "evaluation.json").write_bytes(as_json(figures))
    (site / "other").mkdir()
    figures = Report([replace(row, case=f"x{row.case}") for row in rows], {}).figures
    (site / "other" / "evaluation.json").write_bytes(as_json(figures))


def test_a_stored_crps_stays_unless_it_is_calibrated_anew(stored, site):
    assert evaluate("one", "-o", "out") == 0
    assert table(site / "out" / "statistics.csv")["crps"]["mean"] == "0.5"
    assert evaluate("one", "--calibration", "other", "-o", "out") == 0
    assert float(table(site / "out" / "statistics.csv")["crps"]["mean"]) < 0.01


@pytest.mark.parametrize("option", ["--method combined", "--subjects none.csv", "--masks truth", "--worst 9"])
def test_a_stored_evaluation_takes_no_option_of_scoring(option, site, capsys):
    (site / "evaluation.json").touch()
    assert evaluate(".", *option.split(), "-o", "out") == 2
    assert f"leave out {option.split()[0]}," in capsys.readouterr().err


def test_a_reference_that_the_model_drew_is_pointed_out(site, capsys):
    entry = {"subject": "a", "image": "images/a.nii", "label": "truth/a_gt.nii.gz", "labelled_by": "model"}
    (site / "list.json").write_text(json.dumps({"test": [entry]}))
    assert evaluate("list.json", "--masks", "truth", "--worst", 0, "-o", "out") == 0
    assert "scored against itself: 1" in capsys.readouterr().out
    assert table(site / "out" / "cases.csv")["a"]["labelled_by"] == "model"


def test_two_runs_are_paired_by_case_and_only_on_the_same_reference():
    # Student's data on sleep, for which the paired test gives p = 0.002833 and an interval of 0.70 to 2.46.
    first = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]
    second = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]
    others, rows = ([volumes(str(n), value, 9) for n, value in enumerate(run)] for run in (first, second))
    cases, figures = cohort.compare([*rows, volumes("x", 1, 9)], [volumes("x", 1, 8), *others[::-1]])
    assert len(cases) == 10
    expected = {"difference": 1.58, "ci_low": 0.7001, "ci_high": 2.4599, "p": 0.002833}
    assert {key: figures["edv_ml"][key] for key in expected} == pytest.approx(expected, rel=1e-3)


def test_rescans_give_an_sd_and_do_not_narrow_the_interval():
    once = [volumes(f"{n}", 100 + 10 * n, 100, Person(f"{n}")) for n in range(6)]
    rows = [volumes(f"{n}{k}", 100 + 10 * n + k, 100 + 3 * k, Person(f"{n}")) for n in range(6) for k in (-1, 0, 1)]
    figures = cohort.rescan_sd(rows)["edv_ml"]
    assert (figures["n"], figures["mean"], figures["other_mean"]) == (6, 1, 3)
    assert cohort.summarise(rows)["edv_ml"]["ci_low"] == pytest.approx(cohort.summarise(once)["edv_ml"]["ci_low"])


def test_phases_are_counted_round_the_cycle_and_flicker_is_seen(phantom, clean):
    labels = label_map(clean, phantom.true_contours(clean))
    labels[:, :, 5, [2, 6]] %= 2
    scores = cycle_scores(Scan(clean, (Drawn(9, labels[..., 9], "ed"),)), from_labels(labels, clean))
    assert (scores["phase_error_ed"], scores["flickering_slices"], scores["islands"]) == (1, 1, 0)


@pytest.fixture(scope="module")
def pair(phantom, clean, tmp_path_factory):
    """The phantom at ED and ES, with its true mask."""
    folder, image = tmp_path_factory.mktemp("pair"), as_nifti(clean)
    put(folder / "12.nii", image.slicer[..., 0:5:4])
    put(folder / "truth" / "12.nii", label_map(clean, phantom.true_contours(clean))[..., 0:5:4], image.affine)
    return folder


def test_each_ablation_changes_the_contours_a_little_and_spares_the_pipeline(pair):
    pipeline, scans = Pipeline(method="regression", device="cpu"), Trials(pair / "12.nii", pair / "truth")[0].load()
    predictors = [choose_predictor(pipeline, ablation=name) for name in ("no-harmonic", "no-post-processing", None)]
    predictors.append(choose_predictor(pipeline, ablation="networks-alone"))
    scores = [score(Trial("12", lambda: scans), predictor).row.scores for predictor in predictors]
    assert len({each["edv_ml"] for each in scores}) == 4
    assert min(each["dice_cavity_ed"] for each in scores) > 0.85
    assert scores[-1]["ctr_error_mm_mid"] < 3
    assert scores[-1]["missed_images_myocardium"] == scores[-1]["extra_images_myocardium"] == 0


def test_the_config_and_the_command_give_the_same_evaluation(pair):
    (pair / "train.csv").write_text("Id,Systole,Diastole,Age,Sex\n12,50,120,61,F\n")
    common = ["--reference", pair / "train.csv", "--method", "regression"]
    assert evaluate(pair / "12.nii", *common, "-o", pair / "command") == 0
    config = ["--config_file", BUNDLE_ROOT / "configs" / "evaluate.json", "--dataset_dir", "12.nii", *common]
    subprocess.run([sys.executable, "-m", "monai.bundle", "run", "evaluate", *config], cwd=pair, check=True)
    (one,), (other,) = (table(pair / name / "cases.csv").values() for name in ("command", "evaluation"))
    assert one == other
    assert (one["age_years"], one["sex"]) == ("61.0", "female")
    assert float(one["edv_ml_error"]) == pytest.approx(float(one["edv_ml"]) - 120)
