"""The parts from which `configs/train.json` trains every network. Running it needs the `train` extra."""

from lvbundle.training.augmentation import Augmentation
from lvbundle.training.batches import BoundaryBatches, CentreBatches, LandmarkBatches
from lvbundle.training.datalist import read_examples
from lvbundle.training.loading import ExampleLoader, default_workers
from lvbundle.training.map_batches import MitralMapBatches, ShortAxisMapBatches
from lvbundle.training.map_objective import MitralMapLoss, OverlapError, PartialLabelLoss, PeakErrorMm
from lvbundle.training.model_file import ModelFile, base_file
from lvbundle.training.objective import MeanErrorMm, PresenceAccuracy, RegressionLoss
from lvbundle.training.optimizer import Muon
from lvbundle.training.processes import join_processes, shared
from lvbundle.training.run_folder import RunFolder
from lvbundle.training.start import Examples, taught_examples, tunable

__all__ = [
    "Augmentation",
    "BoundaryBatches",
    "CentreBatches",
    "ExampleLoader",
    "Examples",
    "LandmarkBatches",
    "MeanErrorMm",
    "MitralMapBatches",
    "MitralMapLoss",
    "ModelFile",
    "Muon",
    "OverlapError",
    "PartialLabelLoss",
    "PeakErrorMm",
    "PresenceAccuracy",
    "RegressionLoss",
    "RunFolder",
    "ShortAxisMapBatches",
    "base_file",
    "default_workers",
    "join_processes",
    "read_examples",
    "shared",
    "taught_examples",
    "tunable",
]
