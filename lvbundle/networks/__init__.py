"""The networks, what they are shown, and their weights."""

from lvbundle.networks.regression_net import RegressionNet
from lvbundle.networks.unet import DilatedUNet
from lvbundle.networks.weights import Networks, load_networks

__all__ = ["DilatedUNet", "Networks", "RegressionNet", "load_networks"]
