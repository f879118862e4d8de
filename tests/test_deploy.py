"""The MONAI Deploy app and its packaging, on the real SDK in its own environment. No image is built."""

import csv
import json
import os
import re
import shutil
import subprocess
import tomllib
import zipfile
from dataclasses import asdict
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from dicom_forms import save
from exports import in_slice
from filelock import FileLock
from packaging.requirements import Requirement
from pydicom import dcmread
from pydicom.uid import EncapsulatedPDFStorage, EnhancedSRStorage, SegmentationStorage
from studies import real_result  # noqa: F401

from lvbundle import __version__
from lvbundle.raster import label_map

ROOT = Path(__file__).resolve().parents[1]
APP, BUILD = ROOT / "bundle" / "app", ROOT / "scripts" / "build_deploy.py"
IDENTIFIERS = ("PatientName", "PatientID", "PatientBirthDate", "StudyDate", "StudyInstanceUID", "SOPInstanceUID")

WITHOUT_DOCKER = """
import json, runpy, sys
from pathlib import Path
from holoscan_cli.packager import container_builder

def build(context_path, tags, **options):
    entry_point = Path(context_path, "tools").read_text()
    Path("built.json").write_text(json.dumps({"tags": tags, "entry_point": entry_point}))

container_builder.create_and_get_builder = lambda name: name
container_builder.build_docker_image = build
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def absent(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def run():
    """Runs a command in the SDK's environment, and returns its exit status and log."""
    if not (ROOT / ".venv-deploy").is_dir():
        absent("the SDK's environment is not set up; run `./run --deploy true`")

    def in_environment(*command, cwd, **variables):
        variables = os.environ | {name: str(value) for name, value in variables.items()}
        done = subprocess.run(
            [ROOT / "run", "--deploy", *command], cwd=cwd, env=variables, capture_output=True, text=True, timeout=300
        )
        return done.returncode, done.stdout + done.stderr

    with FileLock(ROOT / ".venv" / "tests.lock"):  # If it is out of date, one worker installs it again.
        subprocess.run([ROOT / "run", "--deploy", "true"], check=True)
    return in_environment


@pytest.fixture(scope="session")
def context(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("packaged")
    status, log = run("python", "-c", WITHOUT_DOCKER, BUILD, "--context", "context", cwd=folder, HOME=folder)
    assert status == 0, log
    assert "No image was built" in log and not (folder / "built.json").exists()
    return folder / "context"


@pytest.fixture
def image(context, tmp_path):
    """The context's files under `tmp_path`, where its Dockerfile puts them. Gives the entry point and variables."""
    if not (shutil.which("jq") and shutil.which("strace")):
        absent("needs jq and strace")
    dockerfile = (context / "Dockerfile").read_text()

    def inside(path):
        return tmp_path / path.lstrip("/")

    for source, target in re.findall(r"^COPY (\S+) +(\S+)$", dockerfile, re.M):
        inside(target).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (context / source).is_dir() else shutil.copy)(context / source, inside(target))
    variables = {name: inside(path) for name, path in re.findall(r"^ENV (HOLOSCAN_\w+)=(/\S+)$", dockerfile, re.M)}
    manifest = variables["HOLOSCAN_APP_MANIFEST_PATH"]
    manifest.write_text(manifest.read_text().replace("/opt/holoscan", str(inside("/opt/holoscan"))))
    variables["HOLOSCAN_INPUT_PATH"].mkdir()
    return inside(re.search(r'^ENTRYPOINT \["(.+)"\]', dockerfile, re.M)[1]), variables


@pytest.fixture
def real_study(request):
    try:
        return request.getfixturevalue("data") / "studies" / "bivme.zip"
    except pytest.skip.Exception as skip:
        absent(skip.msg)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_packaged_files_give_the_checkouts_results(real_study, real_result, run, image, tmp_path):  # noqa: F811
    entry_point, variables = image
    with zipfile.ZipFile(real_study) as archive:
        archive.extractall(variables["HOLOSCAN_INPUT_PATH"])
    strace = ("strace", "-f", "--seccomp-bpf", "-e", "trace=%network,openat", "-o", "trace")
    status, log = run(*strace, "bash", entry_point, cwd=tmp_path, **variables)
    assert status == 0, log
    assert re.search(r"\[WARNING\] .* input: REVIEW \(slices_far_apart\): The slices are 17.7 mm apart", log)

    case, expected = variables["HOLOSCAN_OUTPUT_PATH"] / "input", real_result("bivme")
    results = json.loads((case / "results.json").read_text())
    for key in ("left_ventricle", "phases", "measures", "quality", "provenance"):
        assert results[key] == json.loads(json.dumps(asdict(getattr(expected, key)))), key
    mask = np.asarray(nib.load(case / "segmentation.nii.gz").dataobj)
    assert mask.shape[2:] == (6, 25) and np.array_equal(mask, label_map(expected.study, expected.contours))
    objects = [dcmread(path) for path in (case / "dicom").iterdir()]
    assert {each.SOPClassUID for each in objects} >= {SegmentationStorage, EnhancedSRStorage, EncapsulatedPDFStorage}
    assert {each.StudyInstanceUID for each in objects} == {expected.study.identifiers.study_uid}

    trace = (tmp_path / "trace").read_text()
    assert not re.findall(r"\b(?:listen\(.*|(?:connect|sendto|sendmsg|sendmmsg)\(.*AF_INET.*)", trace)
    opened = {Path(path) for path in re.findall(r'openat\(\w+, "(.+?)"', trace)}
    assert not [path for path in opened for own in ("lvbundle", "bundle", "models") if path.is_relative_to(ROOT / own)]
    assert {"site-packages" in path.parts for path in opened if path.name.startswith("libcudart")} == {True}


def test_an_empty_input_fails_through_the_entry_point(run, image, tmp_path):
    entry_point, variables = image
    status, log = run("bash", entry_point, cwd=tmp_path, **variables)
    assert status == 1
    assert re.search(r"\[ERROR\] .* input: FAILED: input holds no DICOM images", log)


def test_the_context_asks_for_every_dependency(context):
    lines = (context / "pip" / "requirements.txt").read_text().splitlines()
    asked = {each.name: str(each.specifier) for each in (Requirement(line) for line in lines if line[0] != "#")}
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    for name in ("monai-deploy-app-sdk", "holoscan-cu13", *(Requirement(each).name for each in dependencies)):
        assert re.fullmatch(r"==[^+]+", asked[name]), name  # PyPI has no local versions, such as +cpu.


def test_the_script_hands_the_context_to_the_packagers_build(run, context, tmp_path):
    status, log = run("python", "-c", WITHOUT_DOCKER, BUILD, "--tag", "ours", cwd=tmp_path, HOME=tmp_path)
    assert status == 0, log
    assert json.loads((tmp_path / "built.json").read_text()) == {
        "tags": [f"ours-x64-workstation-dgpu-linux-amd64:{__version__}"],
        "entry_point": (context / "tools").read_text(),
    }


def test_a_bad_study_fails_alone_and_results_are_not_mixed_with_a_later_runs(run, images, result, tmp_path):
    for each in images:
        each.update({"PatientName": "Surname^Given", "PatientID": "ID4711", "PatientBirthDate": "19551105"})
        each.StudyDate = "20011224"
    secrets = {"Surname", *(str(each[key].value) for each in images for key in IDENTIFIERS)}
    save(images, tmp_path / "input" / "whole")
    for each in images:
        each.PatientID = "ID4711b"
    save(in_slice(images, 3), tmp_path / "input" / "one slice")
    (tmp_path / "site.yaml").write_text("lvbundle: {dicom_every_phase: true, device: cpu, identifiers: }")
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "model.pt").write_text("another program's")

    status, log = run("python", APP, "-o", "out", "-l", "debug", cwd=tmp_path, HOLOSCAN_CONFIG_PATH="site.yaml")
    assert status == 1, log
    assert re.search(r"\[ERROR\] .* one slice: FAILED: .*short-axis", log) and "Traceback" not in log
    assert re.search(r"\[INFO\] .* whole: OK", log) and "Analysed 1 of 2" in log
    assert not [secret for secret in secrets if secret in log]
    out = tmp_path / "out"
    with (out / "summary.csv").open() as file:
        rows = {row["case"]: row for row in csv.DictReader(file)}
    assert rows["one slice"]["status"] == "failed" and not (out / "one slice").exists()
    assert float(rows["whole"]["ef_percent"]) == result.left_ventricle.ef_percent
    assert len(list(out.glob("whole/dicom/seg_*.dcm"))) == result.study.phases

    before = files_in(out)
    status, log = run("python", APP, "-i", "input/one slice", "-o", "out", cwd=tmp_path)
    assert status == 2 and "holds the results of an earlier run" in log
    assert files_in(out) == before


def test_a_misspelt_setting_is_refused(run, tmp_path):
    (tmp_path / "site.yaml").write_text("lvbundle: {methd: unet}")
    status, log = run("python", APP, cwd=tmp_path, HOLOSCAN_CONFIG_PATH="site.yaml")
    assert status == 2 and "did you mean method?" in log
