"""Tan's method: three regression networks, from landmarks to centres to radii."""

from lvbundle.regression.method import RegressionMethod
from lvbundle.regression.settings import RegressionSettings

__all__ = ["RegressionMethod", "RegressionSettings"]
