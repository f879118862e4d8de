import json
import runpy
import sys

import onnxruntime
import pytest
import torch
from monai.bundle import ConfigParser
from monai.data import load_net_with_metadata

from lvbundle.bundle_command import input_error_behind
from lvbundle.networks import DilatedUNet, load_networks
from lvbundle.networks.weights import REGRESSION_NETS, UNETS, read_weights, store_network
from lvbundle.options import BUNDLE_ROOT, SHIPPED_WEIGHTS

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*found in sys.modules:RuntimeWarning")


@pytest.fixture
def tool(monkeypatch):
    """`python -m monai.bundle` in the checkout, without the seconds of starting Python."""
    monkeypatch.chdir(BUNDLE_ROOT)
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)

    def run(name, *options):
        monkeypatch.setattr(
            sys, "argv", ["", name, "network_def", "--config_file=configs/inference.json", *map(str, options)]
        )
        runpy.run_module("monai.bundle", run_name="__main__", alter_sys=True)

    return run


def _images(formats, count):
    image = formats["inputs"]["image"]
    shape = (count, image["num_channels"], *image["spatial_shape"])
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


@torch.no_grad()
def assert_torchscript_agrees(path, network, formats):
    script, metadata, _ = load_net_with_metadata(str(path))
    images, output = _images(formats, 3), formats["outputs"]["pred"]
    torch.testing.assert_close(predicted := script(images), network(images), atol=1e-4, rtol=1e-4)
    assert predicted.shape[1:] == (output["num_channels"], *output["spatial_shape"])
    assert metadata["network_data_format"] == formats


@torch.no_grad()
def assert_onnx_agrees(path, network, formats, count=1):
    images = _images(formats, count)
    (predicted,) = onnxruntime.InferenceSession(path).run(None, {"images": images.numpy()})
    torch.testing.assert_close(torch.tensor(predicted), network(images), atol=1e-3, rtol=1e-4)


def described(name):
    meta = BUNDLE_ROOT / "configs" / "networks" / f"{name}.json"
    return meta, getattr(load_networks(SHIPPED_WEIGHTS), name), json.loads(meta.read_text())["network_data_format"]


@pytest.mark.parametrize("name", [*UNETS, *REGRESSION_NETS])
def test_each_network_is_as_described_and_its_torchscript_agrees_with_torch(name, tool, tmp_path):
    meta, network, formats = described(name)
    tool("verify_net_in_out", "--meta_file", meta)
    tool("ckpt_export", "--meta_file", meta, "--filepath", tmp_path / "model.ts")
    assert_torchscript_agrees(tmp_path / "model.ts", network, formats)


@pytest.mark.parametrize(("name", "count"), [("sa", 3), ("ctr", 1), ("mb", 1)])  # One of each architecture.
def test_onnx_agrees_with_torch(name, count, tool, tmp_path):
    meta, network, formats = described(name)
    any_batch = ["--converter_kwargs", "{input_names: [images], dynamic_axes: {images: [0]}}"] if count > 1 else []
    tool(
        "onnx_export",
        "--meta_file",
        meta,
        "--ckpt_file",
        SHIPPED_WEIGHTS,
        "--filepath",
        tmp_path / "x.onnx",
        *any_batch,
    )
    assert_onnx_agrees(tmp_path / "x.onnx", network, formats, count)


def test_a_users_own_parser_builds_the_networks_with_or_without_metadata():
    config = BUNDLE_ROOT / "configs" / "inference.json"
    bare, with_metadata = ConfigParser(ConfigParser.load_config_file(config)), ConfigParser()
    with_metadata.read_meta(BUNDLE_ROOT / "configs" / "networks" / "la.json")
    with_metadata.read_config(config)
    assert [each.get_parsed_content("network_def").primary for each in (bare, with_metadata)] == ["sa_fine", "la"]


def test_a_users_own_weights_are_exported_whatever_their_widths(tool, tmp_path):
    network, images = DilatedUNet(3, 5, widths=(8, 12)).half().float().eval(), torch.randn(1, 3, 32, 48)
    store_network("sa_fine", network, tmp_path / "own.pt", read_weights(SHIPPED_WEIGHTS))
    tool("ckpt_export", "--ckpt_file", tmp_path / "own.pt", "--filepath", tmp_path / "own.ts")
    torch.testing.assert_close(torch.jit.load(tmp_path / "own.ts")(images), network(images))


@pytest.mark.parametrize(
    ("option", "message"),
    [("--weights", "give --ckpt_file"), ("--network", "give --meta_file"), ("--meta_file", "sa is missing")],
)
def test_an_option_that_would_export_something_else_is_refused(option, message, tool, tmp_path):
    with pytest.raises(RuntimeError) as wrapped:
        tool("ckpt_export", option, "sa", "--filepath", tmp_path / "model.ts")
    assert message in str(input_error_behind(wrapped.value))
    assert not any(tmp_path.iterdir())
