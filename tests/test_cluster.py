"""Many studies on a Dask cluster, which here is on loopback."""

import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from cohorts import NAMES, analyze, assert_as_undisturbed, cohort, wait_for  # noqa: F401
from distributed import Client, LocalCluster
from monai.bundle import ConfigParser
from test_commands import results, summary

from lvbundle import InputError, Pipeline, options
from lvbundle.cluster import client, task, worker
from lvbundle.cluster.exchange import MOST_ATTEMPTS, Exchange
from lvbundle.io.output_folder import OutputFolder
from lvbundle.networks.weights import read_weights

# ruff: noqa: F811


def on_loopback(workers, **scheduler):
    """Its workers are threads of this process. Even without a dashboard, each part has a port for its health."""
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=2,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        dashboard=False,
        memory_limit=0,
        scheduler_kwargs={"dashboard": False, **scheduler},
    )


@pytest.fixture(scope="module")
def address():
    with on_loopback(1) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(autouse=True)
def fresh_worker():
    worker._pipeline.cache_clear()


def test_with_a_worker_killed_as_it_writes_every_study_is_there_once(cohort, tmp_path, monkeypatch, capsys):
    def writing():
        try:
            return any(out.glob("s?")) and any(out.glob(".unfinished-*/*/permitted/*/new"))
        except FileNotFoundError:
            return False

    out = tmp_path / "out"
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cohort").symlink_to(cohort)
    monkeypatch.setattr(client, "QUIET_S", 0.05)
    # Without allowed failures, Dask gives up on every job that the dead worker had been sent.
    with ThreadPoolExecutor() as threads, on_loopback(0, allowed_failures=0) as cluster:
        run = threads.submit(analyze, "cohort", "--scheduler", cluster.scheduler_address, out="out")
        wait_for(lambda: "no workers" in capsys.readouterr().err)
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny"]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--nthreads", "1"]
        with subprocess.Popen([*command, "--local-directory", tmp_path], cwd=cohort) as doomed:
            try:
                wait_for(lambda: writing() or run.done())
            finally:
                doomed.kill()
        assert len(list(out.glob("s?"))) < len(NAMES)
        cluster.scale(1)
        assert run.result(timeout=300) == 1
    assert_as_undisturbed(out, cohort)


def test_the_bundle_loads_the_model_once_and_tells_the_scheduler_no_name(address, cohort, tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "Pipeline", loaded := Mock(wraps=Pipeline))
    submitted, submit = [], Client.submit
    monkeypatch.setattr(Client, "submit", lambda *given, **more: submitted.append(given[2:]) or submit(*given, **more))
    (tmp_path / "in").mkdir()
    for name in ("Smith", "Jones"):
        shutil.copy(cohort / "s1.nii", tmp_path / "in" / f"{name}.nii")
    (tmp_path / "subjects.csv").write_text("case,age_years\nSmith,61\nJones,47\n")
    monkeypatch.chdir(tmp_path)
    parser = ConfigParser()
    parser.read_config(options.BUNDLE_ROOT / "configs" / "inference.json")
    parser.update({"dataset_dir": "in", "scheduler": address, "subjects": "subjects.csv", "method": "regression"})
    parser.get_parsed_content("evaluator").run()
    assert loaded.call_count == 1
    assert [(number, Path(folder).parent) for number, folder, _ in submitted] == [(n, tmp_path / "out") for n in (0, 1)]
    smith = results(tmp_path / "out" / "Smith")
    assert smith["subject"]["age_years"] == 61
    assert smith["left_ventricle"] == results(cohort.with_name("expected") / "s1")["left_ventricle"]


def test_a_worker_skips_what_a_local_run_finished_and_its_warnings_reach_the_user(address, cohort, tmp_path, caplog):
    out = shutil.copytree(cohort.with_name("expected"), tmp_path / "out")
    (out / "s1" / "segmentation.nii.gz").write_text("mine")
    assert analyze(cohort / "s1.nii", "--scheduler", address, out=out) == 0
    assert (out / "s1" / "segmentation.nii.gz").read_text() == "mine"
    assert caplog.text.count("mask of s1 was edited") == 2  # This process is the worker too.


def other_version(monkeypatch, tmp_path):
    monkeypatch.setattr(task, "__version__", "0.0.1")


def other_weights(monkeypatch, tmp_path):
    state = read_weights(options.SHIPPED_WEIGHTS)
    state["sa.output.bias"] += 1
    torch.save(state, tmp_path / "other.pt")
    monkeypatch.setattr(worker, "Pipeline", lambda weights, **more: Pipeline(tmp_path / "other.pt", **more))


def other_disk(monkeypatch, tmp_path):
    monkeypatch.setattr(worker, "Exchange", lambda folder: Exchange(tmp_path / "local"))


@pytest.mark.parametrize(
    ("differ", "arguments", "message"),
    [
        (other_version, [], "A worker has lvbundle 0.0.1"),
        (other_weights, [], "A worker has other weights"),
        (other_disk, [], "do not share the output folder"),
        (Mock(), ["--device", "cuda:99"], "On a worker: torch finds no device cuda:99"),
    ],
)
def test_an_unfit_worker_stops_the_run(differ, arguments, message, address, cohort, tmp_path, monkeypatch, capsys):
    differ(monkeypatch, tmp_path)
    assert analyze(cohort / "s1.nii", "--scheduler", address, *arguments, out=tmp_path / "out") == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not any(path.is_dir() for path in (tmp_path / "out").iterdir())


def test_a_study_on_which_workers_keep_dying_fails_alone(address, cohort, tmp_path, monkeypatch):
    def dying(folder, number, work=worker.work):
        """Leaves what a death leaves: an attempt without an outcome."""
        if number == 0 and deaths.pop() and Exchange(folder).begin(number):
            raise task.Superseded
        work(folder, number)

    deaths = [False, *[True] * MOST_ATTEMPTS]
    monkeypatch.setattr(worker, "work", dying)
    assert analyze(cohort / "s1.nii", cohort / "s2.nii", "--scheduler", address, out=tmp_path) == 1
    assert summary(tmp_path)["s2"] == summary(cohort.with_name("expected"))["s2"]
    assert "3 workers died on it" in summary(tmp_path)["s1"]["message"]


def test_a_worker_that_was_taken_for_dead_can_finish_and_withdraw_nothing(tmp_path):
    with OutputFolder(tmp_path).scratch() as folder:
        late = OutputFolder(tmp_path, Exchange(folder).begin(0))
        with pytest.raises(FileNotFoundError), late.new_case("case", "study") as unfinished:
            (unfinished / "a").write_text("late")
            second = OutputFolder(tmp_path, Exchange(folder).begin(0))
            with second.new_case("case", "study") as own:
                (own / "a").write_text("second")
            (unfinished / "dicom").mkdir(parents=True)  # As the export does, which brings back the folder.
        with pytest.raises(InputError):
            late.withdraw("case", "it failed")
    with pytest.raises(InputError):
        second.withdraw("case", "the run is over")
    with pytest.raises(FileNotFoundError), second.new_case("other", "study"):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["case"]
    assert (tmp_path / "case" / "a").read_text() == "second"


def test_without_a_scheduler_or_the_extra_there_is_one_line(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(client, "CONNECT_S", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert analyze("in", "--scheduler", f"127.0.0.1:{closed.getsockname()[1]}", out=tmp_path) == 2
    assert analyze("in", "--scheduler", "", out=tmp_path) == 2
    monkeypatch.setattr("lvbundle.errors.find_spec", lambda module: None)
    assert analyze("in", "--scheduler", "127.0.0.1:1", out=tmp_path) == 2
    absent, empty, extra = capsys.readouterr().err.splitlines()
    assert "No Dask scheduler answers" in absent
    assert "no scheduler's address" in empty
    assert "cluster extra" in extra
