import pytest
import torch
from monai.bundle import ConfigWorkflow
from torch.nn.functional import conv2d, elu

from lvbundle import InputError
from lvbundle.networks import DilatedUNet, RegressionNet, load_networks
from lvbundle.networks.weights import read_weights, store_network
from lvbundle.options import BUNDLE_ROOT, SHIPPED_WEIGHTS


def boundary_network():
    torch.manual_seed(0)
    network = RegressionNet(window=(80, 64), cyclic=True, channels=[6] * 8, hidden=8).double().eval()
    for convolution in network.convolutions:
        torch.nn.init.kaiming_normal_(convolution.weight)
    return network


def one_window(network, polar, angle):
    """The paper's strided layers on one window, whose edges are padded with the rest of the circle."""
    features = polar.roll(24 - angle, dims=-1)
    for layer, convolution in enumerate(network.convolutions):
        reach = convolution.kernel_size[0] // 2
        features = torch.nn.functional.pad(features, (reach, reach, 0, 0), mode="circular")
        features = elu(conv2d(features, convolution.weight, convolution.bias, 2 - layer % 2, (reach, 0)))
    features = network.pointwise(network.depthwise(features[..., :4]).flatten(1))
    return network.output(network.dense(features.view(len(polar), 3, -1).amax(dim=1))) * network.output_scale


def test_the_defaults_have_the_papers_parameter_counts():
    network = RegressionNet()

    def thousands(*layers):
        return round(sum(tensor.numel() for layer in layers for tensor in layer.parameters()) / 1000)

    assert [thousands(layer) for layer in network.convolutions] == [3, 102, 102, 102, 55, 83, 83, 83]
    assert thousands(network.depthwise, network.pointwise) == pytest.approx(95, abs=2)
    assert thousands(network) == pytest.approx(920, abs=3)


def test_one_pass_equals_window_by_window():
    network, polar = boundary_network(), torch.randn(2, 2, 80, 96).double()
    windows = torch.stack([one_window(network, polar, angle) for angle in range(96)], dim=-1)
    assert windows.std(dim=-1).min() > 1e-2
    torch.testing.assert_close(network(polar).double(), windows, atol=1e-5, rtol=0)


@pytest.mark.parametrize("step", [2, 4, 8])
def test_skipping_angles_changes_none_of_the_others(step):
    network, polar = boundary_network(), torch.randn(1, 2, 80, 96).double()
    torch.testing.assert_close(network(polar, step), network(polar)[..., ::step])


def test_weights_of_any_width_load(tmp_path):
    network = RegressionNet(presence=True, channels=[8] * 8, hidden=16).half().float().eval()
    store_network("ctr", network, tmp_path / "model.pt", read_weights(SHIPPED_WEIGHTS))
    crop = torch.randn(1, 2, 96, 96)
    torch.testing.assert_close(load_networks(tmp_path / "model.pt").ctr(crop), network(crop))


def test_a_unet_of_any_width_loads_and_predicts_the_same_once_folded(tmp_path):
    network, image = DilatedUNet(2, 5, widths=(8, 12, 16), bottom_blocks=2), torch.randn(2, 2, 48, 48)
    network(3 * image + 1)  # Moves the batch norms off their start.
    store_network("sa", network.half().float().eval(), tmp_path / "model.pt", read_weights(SHIPPED_WEIGHTS))
    torch.testing.assert_close(load_networks(tmp_path / "model.pt").folded().sa(image), network(image))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda state: {"model": state},
        lambda state: {key: value for key, value in state.items() if key != "mb.output.bias"},
        lambda state: {
            key.replace("lm.", "x.").replace("ctr.", "lm.").replace("x.", "ctr."): state[key] for key in state
        },
        lambda state: {**state, "mb.output.bias": state["mb.output.bias"] * torch.nan},
        lambda state: {key: value for key, value in state.items() if not key.startswith("la.decode.0")},
        lambda state: torch.nn.Linear(1, 1),
    ],
    ids=["nested", "incomplete", "swapped", "diverged", "incomplete U-Net", "pickled code"],
)
def test_weights_that_do_not_fit_are_an_error(spoil, tmp_path):
    torch.save(spoil(read_weights(SHIPPED_WEIGHTS)), tmp_path / "model.pt")
    with pytest.raises(InputError, match=r"model\.pt"):
        load_networks(tmp_path / "model.pt")


def test_the_inference_config_has_every_required_property():
    workflow = ConfigWorkflow(
        str(BUNDLE_ROOT / "configs" / "inference.json"), workflow_type="infer", logging_file=False
    )
    workflow.initialize()
    assert workflow.check_properties() == []
