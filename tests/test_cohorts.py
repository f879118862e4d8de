"""Many studies on one machine: the search, the overlap, progress, and stopping."""

import gc
import multiprocessing
import pickle
import shutil
import signal
import subprocess
import sys
import zipfile
from itertools import count
from threading import Barrier
from unittest.mock import Mock

import pytest
from cohorts import NAMES, QUICK, analyze, assert_as_undisturbed, cohort, wait_for  # noqa: F401
from dicom_forms import save
from exports import a_uid_per_file, as_series
from test_commands import results, summary

from lvbundle import Cases, InputError, Pipeline
from lvbundle.fingerprint import fingerprint
from lvbundle.io.cases import Case
from lvbundle.io.dicom import headers, search
from lvbundle.io.dicom.images import Image
from lvbundle.io.searching import Search
from lvbundle.options import BUNDLE_ROOT
from lvbundle.phantom import Phantom, datasets
from lvbundle.runner import Runner, overlap, progress
from lvbundle.runner.analyst import Outcome

# ruff: noqa: F811
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture(scope="module")
def tiny():
    return list(datasets(Phantom(phases=5, slices=3, shape=(12, 12), pixel_mm=(4, 4), long_axes=("4CH",))))


def visit(tiny, number, **tags):
    copies = pickle.loads(pickle.dumps(tiny))
    for image in copies:
        image.update({"StudyInstanceUID": f"1.2.{number}", **tags})
    return copies


def pack_early(monkeypatch):
    monkeypatch.setattr(headers, "UNPACKED_IMAGES", 7)
    monkeypatch.setattr(search, "IMAGES_AT_ONCE", 3)
    monkeypatch.setattr(search, "FILES_A_PART", 11)


def images_in_memory():
    gc.collect()
    return sum(type(each) is Image for each in gc.get_objects())


def test_packing_the_headers_or_searching_in_parallel_changes_no_study(tiny, tmp_path, monkeypatch):
    mingled = zip(visit(tiny, 1, PatientID="a"), visit(tiny, 2, PatientID="a"), visit(tiny, 3), strict=True)
    save([image for images in mingled for image in images], tmp_path / "mingled")
    for name in ("anonymous", "unnamed"):
        save(a_uid_per_file(visit(tiny, 4)), tmp_path / name)
    save(visit(tiny, 5)[:15], tmp_path / "first half")
    save(visit(tiny, 5)[15:], tmp_path / "second half")

    for number in range(2):
        shutil.make_archive(tmp_path / f"zip{number}", "zip", tmp_path / "unnamed")

    def studies(parallel=False):
        cases = Cases(tmp_path).search(Search(parallel=parallel))
        return [(case.name, len(case.read().long_axis), fingerprint(case.read())) for case in cases]

    plain = studies()
    assert [views for _, views, _ in plain] == [1] * 8
    pack_early(monkeypatch)
    monkeypatch.setattr("lvbundle.io.searching.LEAST_PARTS", 2)
    assert studies() == studies(parallel=True) == plain


@pytest.mark.parametrize("patients", ["abcdefgh", "aaaaaaaa"])
def test_only_a_few_studies_headers_are_ever_in_memory(patients, tiny, tmp_path, monkeypatch):
    for number, patient in enumerate(patients):
        save(visit(tiny, number, PatientID=patient), tmp_path / str(number))
    pack_early(monkeypatch)
    alive, before = [], images_in_memory()
    found = count()

    def counting(*arguments):
        if next(found) == 6:
            alive.append(images_in_memory() - before)
        return headers.Headers(*arguments)

    monkeypatch.setattr(search, "Headers", counting)
    cases = Cases(tmp_path)
    assert [len(case.read().short_axis) for case in cases] == [3] * 8
    assert len(tiny) <= alive[0] < 4 * len(tiny)
    assert images_in_memory() - before == len(tiny)


def test_a_single_study_is_not_read_again_and_its_case_holds_no_name(tiny, tmp_path, monkeypatch):
    (case,) = Cases(save(tiny, tmp_path))
    monkeypatch.setattr(headers, "read_images", read_again := Mock(wraps=headers.read_images))
    study = case.read()
    assert not read_again.called
    assert b"PHANTOM" not in (sent := pickle.dumps(case))
    assert fingerprint(pickle.loads(sent).read()) == fingerprint(study)


def test_files_that_become_another_patients_during_the_run_are_refused(tiny, tmp_path):
    for number in range(2):
        save(visit(tiny, number), tmp_path / str(number))
    first, _ = Cases(tmp_path)
    save(as_series(tiny[:5], 1, PatientID="other"), tmp_path / "0")
    with pytest.raises(InputError, match="changed or gone"):
        first.read()


def test_a_zip_that_lists_a_name_twice_is_read_again_as_it_was_found(tiny, tmp_path):
    files = sorted(path for path in save(tiny, tmp_path / "study").rglob("*") if path.is_file())
    with zipfile.ZipFile(tmp_path / "twice.zip", "w") as zipped, pytest.warns(UserWarning, match="Duplicate"):
        for file in (*files, files[0]):
            zipped.write(file, file.relative_to(tmp_path / "study"))
    twice, once = Cases([tmp_path / "twice.zip", tmp_path / "study"])
    assert fingerprint(twice.read()) == fingerprint(once.read())


def names_found(inputs):
    return [case.name for case in Cases(inputs).search(Search(parallel=True))]


def test_a_worker_of_the_users_own_pool_can_search(tmp_path):
    names = list("abcdefghijkl")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(names_found, [[tmp_path / name for name in names]]) == names


def test_an_empty_folder_in_a_cohort_gets_a_failed_row(tiny, result, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(Pipeline, "__call__", lambda *arguments: result)
    for number in range(2):
        save(visit(tiny, number), tmp_path / f"p{number}")
    for folder in ("p2/series", "notes", "out"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "p2" / ".DS_Store").touch()
    (tmp_path / "notes" / "protocol.pdf").touch()
    assert analyze(tmp_path, out=tmp_path / "out") == 1
    rows = summary(tmp_path / "out")
    assert {name: row["status"] for name, row in rows.items()} == {"p0": "ok", "p1": "ok", "p2": "failed"}
    assert "p2 is empty" in rows["p2"]["message"]
    assert caplog.messages == ["The folder notes holds no study; if it should, export that again."]


def test_a_study_in_a_cohort_gets_the_files_that_it_gets_alone(cohort, tmp_path):
    assert analyze(cohort / "s0", out=tmp_path) == 0
    for file in (tmp_path / "s0").glob("[!.]*"):
        assert file.read_bytes() == (cohort.with_name("expected") / "s0" / file.name).read_bytes()


def test_copies_of_a_study_that_was_moved_each_keep_a_row(cohort, result, tmp_path, monkeypatch):
    monkeypatch.setattr(Pipeline, "__call__", lambda *arguments: result)
    for place in ("here", "there"):
        for copy in "ab":
            (tmp_path / place / copy).mkdir(parents=True)
            shutil.copy(cohort / "s1.nii", tmp_path / place / copy)
    assert analyze(*tmp_path.glob("here/*/s1.nii"), out=tmp_path / "out") == 0
    before = set(summary(tmp_path / "out"))
    assert analyze(*tmp_path.glob("there/*/s1.nii"), out=tmp_path / "out") == 0
    assert len(set(summary(tmp_path / "out")) - before) == 1


def staged(pixels, at_stage):
    def steps(job):
        for stage in ("read", "networks"):
            at_stage(job, stage)
            yield pixels
        at_stage(job, "write")
        return Outcome(job)

    reported = []
    overlap.run_overlapped(Mock(steps=steps), "abcd", lambda job, outcome: reported.append(outcome.row))
    assert reported == list("abcd")


def test_three_studies_are_each_in_a_stage_at_once():
    together = Barrier(3, timeout=60)
    staged(1, lambda *where: where in (("a", "write"), ("b", "networks"), ("c", "read")) and together.wait())


def test_very_large_studies_are_in_memory_one_at_a_time():
    order = []
    staged(overlap.LARGE_PIXELS + 1, lambda job, stage: order.append(job))
    assert order == sorted(order)


def test_a_log_gets_lines_with_a_time_left_that_skipped_studies_do_not_shorten(monkeypatch, capsys):
    monkeypatch.setattr(progress, "monotonic", iter([0, 1, 2, 22, 42, 62, 82]).__next__)
    shown = progress.Progress("Studies", 10)
    for skipped, failed in [(True, False)] * 2 + [(False, False)] * 3 + [(False, True)]:
        shown.advance(skipped=skipped, failed=failed)
    assert capsys.readouterr().err.splitlines() == [
        "lvbundle: Studies: 4 of 10, about 02:00 left",
        "lvbundle: Studies: 6 of 10, 1 failed, about 01:20 left",
    ]


def test_the_search_reports_all_of_its_work(cohort):
    shares = []
    Cases([cohort, cohort / "absent"]).search(Search(shares.append))
    assert sum(shares) == pytest.approx(1)


def test_a_long_summary_is_not_rewritten_for_every_study(pipeline, tmp_path, monkeypatch):
    monkeypatch.setattr("lvbundle.runner.tally.monotonic", count().__next__)
    monkeypatch.setattr("lvbundle.runner.tally.write_summary", written := Mock())
    cases = [Case(str(number), str(number), Mock(side_effect=InputError("No.")), "") for number in range(500)]
    with pytest.raises(SystemExit):
        Runner(cases, pipeline, tmp_path).run()
    assert 5 < written.call_count < 20
    assert len(written.call_args.args[1]) == 500


def stopped(command, how, out):
    """Once its first study is in the summary."""
    with subprocess.Popen([sys.executable, "-m", *command, *QUICK], stderr=subprocess.PIPE, text=True) as run:
        wait_for(lambda: (out / "summary.csv").exists() or run.poll() is not None)
        run.send_signal(how)
        printed = run.stderr.read()
    assert run.returncode == -how
    return printed


def test_a_killed_run_resumes(cohort, tmp_path, capsys):
    stopped(["lvbundle", "analyze", cohort, "-o", tmp_path], signal.SIGKILL, tmp_path)
    finished = {path: path.stat().st_ino for path in tmp_path.glob("s?/results.json")}
    assert 0 < len(summary(tmp_path)) <= len(finished) < len(NAMES)
    assert analyze(cohort, out=tmp_path) == 1
    assert f"{len(finished)} of 6 were finished already" in capsys.readouterr().out
    assert finished == {path: path.stat().st_ino for path in finished}
    assert_as_undisturbed(tmp_path, cohort)


def test_ctrl_c_stops_the_bundle_command_with_one_line_and_a_true_summary(cohort, tmp_path):
    command = ["monai.bundle", "run", "inference", "--config_file", BUNDLE_ROOT / "configs" / "inference.json"]
    printed = stopped([*command, "--dataset_dir", cohort, "--output_dir", tmp_path], signal.SIGINT, tmp_path)
    assert printed.splitlines()[-1] == "lvbundle: Stopped; repeat the command to resume."
    assert "Traceback" not in printed
    folders = sorted(path.name for path in tmp_path.iterdir() if path.is_dir())
    assert list(summary(tmp_path)) == folders == NAMES[: len(folders)] != NAMES
    assert results(tmp_path / "s0") == results(cohort.with_name("expected") / "s0")
