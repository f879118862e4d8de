"""The wheel, a git URL and the zoo folder, each in an environment of its own, against the checkout."""

import json
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nib
import numpy as np
import pytest
import torch
from build_zoo import build
from environments import CHECKOUT, PROJECT, Environment
from packaging.requirements import Requirement
from test_network_exports import assert_onnx_agrees, assert_torchscript_agrees
from test_training import same_weights, site, workflow  # noqa: F401

from lvbundle import __version__
from lvbundle.cli import main
from lvbundle.errors import EXTRAS
from lvbundle.networks import load_networks
from lvbundle.options import SHIPPED_WEIGHTS
from lvbundle.raster import image_stack

EXTRA = PROJECT["optional-dependencies"]
METADATA = json.loads((CHECKOUT / "configs" / "metadata.json").read_text())


def git(*arguments, cwd=CHECKOUT):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *author, *arguments], cwd=cwd, check=True, capture_output=True, text=True).stdout


def sources(*folders):
    """The working tree's files that git does not ignore."""
    with TemporaryDirectory() as empty:
        git("init", "--bare", empty)
        listed = git("--git-dir", empty, "--work-tree=.", "ls-files", "--others", "--exclude-standard", *folders)
    return set(listed.splitlines())


@pytest.fixture
def checkout(tmp_path):
    """A copy of the working tree."""
    for name in sources(":(glob)*", "bundle", "configs", "docs", "lvbundle", "models", "tests"):
        (tmp_path / "checkout" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, tmp_path / "checkout" / name)
    return tmp_path / "checkout"


@pytest.fixture
def zoo(tmp_path):
    build(tmp_path / "zoo")
    return tmp_path / "zoo" / "lvbundle"


@pytest.fixture(scope="module")
def study(clean, tmp_path_factory):
    """ED and ES in an image file, with the checkout's results beside it."""
    path = tmp_path_factory.mktemp("study") / "pair.nii"
    nib.save(nib.Nifti1Image(image_stack(clean)[..., 0:5:4], clean.grid.affine), path)
    assert main(["analyze", str(path), "-o", str(path.parent)]) == 0
    return path


def assert_same_case(study, out):
    ours, theirs = study.parent / "pair", out / "pair"
    assert json.loads((ours / "results.json").read_bytes())["left_ventricle"]["ef_percent"] > 20
    for name in ("results.json", "contours.json", "report.html"):
        assert (theirs / name).read_text() == (ours / name).read_text()
    np.testing.assert_array_equal(*(nib.load(each / "segmentation.nii.gz").dataobj for each in (ours, theirs)))


def test_a_wheel_built_from_the_sdist_holds_just_what_it_needs_and_analyses(checkout, study, tmp_path):
    for stray in ("models/model.ts", "models/private.pt", "patient.dcm"):
        (checkout / stray).write_text("stray")
    hatchling = [sys.executable, "-m", "hatchling", "build", "--directory", tmp_path, "--target"]
    subprocess.run([*hatchling, "sdist"], cwd=checkout, check=True)
    with tarfile.open(tmp_path / f"lvbundle-{__version__}.tar.gz") as sdist:
        sdist.extractall(tmp_path, filter="data")
        packed = {name.partition("/")[2] for name in sdist.getnames()}
    described = {"LICENSE", "README.md", "bundle/README.md", "pyproject.toml", "PKG-INFO", ".gitignore"}
    assert packed == sources("lvbundle", "configs", "models") | described
    subprocess.run([*hatchling, "wheel"], cwd=tmp_path / f"lvbundle-{__version__}", check=True)
    (wheel,) = tmp_path.glob("*.whl")
    names = set(zipfile.ZipFile(wheel).namelist())
    bundled = {f"lvbundle/bundle/{name}" for name in (*sources("configs", "models"), "models/README.md")}
    assert {name for name in names if ".dist-info/" not in name} == sources("lvbundle") | bundled
    assert {name.partition("/licenses/")[2] for name in names} == {"", "LICENSE", "models/LICENSE"}

    clean = Environment(tmp_path / "venv")
    clean.install(wheel)
    clean.run("lvbundle", "analyze", study, "-o", "out", cwd=tmp_path)
    assert_same_case(study, tmp_path / "out")
    said = clean.run("lvbundle", "train", "list.json", "-o", "runs", cwd=tmp_path, status=2)
    assert said.endswith(f'install it with: {clean.bin / "python"} -m pip install "{EXTRA["train"][0]}"\n')


def test_installed_from_a_git_url_the_bundle_command_analyses(checkout, study, tmp_path):
    for command in ("init", "add --all", "commit --message=copy"):
        git(*command.split(), cwd=checkout)
    clean = Environment(tmp_path / "venv")
    clean.install(f"git+{checkout.as_uri()}")
    shutil.rmtree(checkout)
    (config,) = tmp_path.glob("venv/lib/*/site-packages/lvbundle/bundle/configs/inference.json")
    clean.run("python", "-m", "monai.bundle", "run", "--config_file", config, "--dataset_dir", study, cwd=tmp_path)
    assert_same_case(study, tmp_path / "out")


def test_the_extras_remedies_and_the_metadata_name_what_the_project_declares():
    assert {name: [remedy] for name, (_, remedy) in EXTRAS.items()} == {n: EXTRA[n] for n in EXTRA.keys() - {"dev"}}
    own_keys = {"monai": "monai_version", "torch": "pytorch_version", "numpy": "numpy_version"}
    versions = METADATA["required_packages_version"] | {name: METADATA[key] for name, key in own_keys.items()}
    declared = [Requirement(line) for line in (*PROJECT["dependencies"], *EXTRA["train"])]
    assert versions.keys() == {each.name for each in declared}
    assert all(versions[each.name] in each.specifier for each in declared)
    primary = json.loads((CHECKOUT / "configs" / "networks" / f"{METADATA['network']}.json").read_text())
    assert primary["network_data_format"] == METADATA["network_data_format"]


def test_the_zoo_folder_and_its_zip_keep_the_zoos_rules(zoo):
    files = {path.relative_to(zoo).as_posix(): path.read_bytes() for path in zoo.rglob("*") if path.is_file()}
    added = {"docs/README.md", "docs/data_license.txt", "requirements.txt"}
    assert files.keys() == sources("LICENSE", "configs", "docs", "lvbundle", "models") | added
    assert max(map(len, files.values())) < 25e6
    with zipfile.ZipFile(zoo.with_suffix(".zip")) as zipped:
        assert {name: zipped.read(name) for name in zipped.namelist()} == {f"lvbundle/{n}": files[n] for n in files}
    links = re.findall(r"]\(([^):#]+)#?([\w-]*)\)", files["docs/README.md"].decode())
    assert len(links) > 5
    for page, anchor in links:
        headings = re.findall(r"^#+ (.*)", (zoo / "docs" / page).read_text().lower(), re.MULTILINE)
        assert anchor in ("", *(heading.replace(" ", "-") for heading in headings))


@pytest.mark.parametrize("theirs", ["lvbundle/models/model.pt", "lvbundle/out/notes.txt", "lvbundle.zip"])
def test_a_build_replaces_an_earlier_one_but_no_users_file(theirs, zoo, monkeypatch):
    monkeypatch.setattr("build_zoo.AS_THEY_ARE", ("LICENSE", "models/model.pt"))
    (zoo.parent / "beside.txt").write_text("mine")
    build(zoo.parent)
    assert not (zoo / "configs").exists()
    (zoo.parent / theirs).parent.mkdir(exist_ok=True)
    (zoo.parent / theirs).write_text("mine")
    with pytest.raises(SystemExit, match=f"{theirs} is not .* choose another folder"):
        build(zoo.parent)
    assert (zoo.parent / theirs).read_text() == (zoo.parent / "beside.txt").read_text() == "mine"


def test_the_zoo_folder_analyses_from_the_folder_above_it(study, tmp_path):
    """There `import lvbundle` finds the bundle's folder instead of the package."""
    clean = Environment(tmp_path / "venv")
    clean.run("python", CHECKOUT / "scripts" / "build_zoo.py", ".", cwd=tmp_path)
    run = ("python", "-m", "monai.bundle", "run", "--config_file")
    clean.run(*run, "lvbundle/configs/inference.json", "--dataset_dir", study, cwd=tmp_path)
    assert_same_case(study, tmp_path / "out")
    assert "Training needs the train extra" in clean.run(*run, "lvbundle/configs/train.json", cwd=tmp_path, status=1)


def test_the_zoo_folder_evaluates_from_within(zoo, site, tmp_path):  # noqa: F811
    Environment(tmp_path / "venv").run(
        *("python", "-m", "monai.bundle", "run", "evaluate", "--config_file", "configs/evaluate.json"),
        *("--dataset_dir", site / "short.json", "--split", "validation", "--worst", "0"),
        cwd=zoo,
    )
    assert main(["evaluate", str(site / "short.json"), "--split=validation", "--worst=0", "-o", str(tmp_path)]) == 0
    assert "dice" in (tmp_path / "cases.csv").read_text()
    assert (zoo / "evaluation" / "cases.csv").read_text() == (tmp_path / "cases.csv").read_text()


def test_the_zoo_folder_trains_from_anywhere(zoo, site, tmp_path):  # noqa: F811
    settings = {"network": "sa", "epochs": 1, "steps_per_epoch": 2, "batch_size": 4, "validation_steps": 1}
    Environment(tmp_path / "venv", (zoo / "requirements.txt").read_text().splitlines()).run(
        *("python", "-m", "monai.bundle", "run", "training", "--config_file", zoo / "configs" / "train.json"),
        *("--dataset_dir", site, "--stack_sources", '[{"datalist": "short.json"}]', "--device", "cpu"),
        *(f"--{name}={value}" for name, value in settings.items()),
        cwd=tmp_path,
    )
    workflow(site, tmp_path / "ours", device="cpu", **settings).run()
    assert same_weights(tmp_path / "runs", tmp_path / "ours")


def test_monais_tools_load_check_and_export_the_zoo_folder_from_anywhere(zoo, tmp_path):
    clean = Environment(tmp_path / "venv", [*PROJECT["dependencies"], *EXTRA["train"], *EXTRA["onnx"]])
    clean.run("python", Path(__file__).with_name("zoo_user.py"), zoo, cwd=tmp_path)
    networks = load_networks(SHIPPED_WEIGHTS)
    for kind in ("train", "inference"):
        torch.testing.assert_close(torch.load(tmp_path / f"{kind}.pt", "cpu"), networks.state_dict(), rtol=0, atol=0)
    assert_torchscript_agrees(tmp_path / "model.ts", networks.sa_fine, METADATA["network_data_format"])
    assert_onnx_agrees(tmp_path / "model.onnx", networks.sa_fine, METADATA["network_data_format"])
