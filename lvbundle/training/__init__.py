"""The parts from which `configs/train.json` trains LM, CTR and MB. Needs the `train` extra."""

from lvbundle.training.augmentation import Augmentation
from lvbundle.training.batches import BoundaryBatches, CentreBatches, LandmarkBatches
from lvbundle.training.datalist import read_examples
from lvbundle.training.loading import ExampleLoader
from lvbundle.training.objective import MeanErrorMm, PresenceAccuracy, RegressionLoss
from lvbundle.training.optimizer import Muon
from lvbundle.training.run_folder import RunFolder

__all__ = [
    "Augmentation",
    "BoundaryBatches",
    "CentreBatches",
    "ExampleLoader",
    "LandmarkBatches",
    "MeanErrorMm",
    "Muon",
    "PresenceAccuracy",
    "RegressionLoss",
    "RunFolder",
    "read_examples",
]
