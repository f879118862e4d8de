"""The parts from which `configs/train.json` trains every network. Needs the `train` extra."""

from lvbundle.training.augmentation import Augmentation
from lvbundle.training.batches import BoundaryBatches, CentreBatches, LandmarkBatches
from lvbundle.training.datalist import read_examples
from lvbundle.training.loading import ExampleLoader
from lvbundle.training.map_batches import MitralMapBatches, ShortAxisMapBatches
from lvbundle.training.map_objective import MitralMapLoss, OverlapError, PartialLabelLoss, PeakErrorMm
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
    "MitralMapBatches",
    "MitralMapLoss",
    "Muon",
    "OverlapError",
    "PartialLabelLoss",
    "PeakErrorMm",
    "PresenceAccuracy",
    "RegressionLoss",
    "RunFolder",
    "ShortAxisMapBatches",
    "read_examples",
]
