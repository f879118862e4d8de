"""Run by test_packaging.py, where lvbundle is not installed: MONAI's tools on the zoo folder, from Python."""

import sys
from importlib.util import find_spec
from pathlib import Path

import torch
from monai import bundle

root, out = Path(sys.argv[1]), Path.cwd()
config, meta, weights = (
    str(root / name) for name in ("configs/inference.json", "configs/metadata.json", "models/model.pt")
)
assert not find_spec("lvbundle")
path = list(sys.path)


def afresh():
    """No tool may rely on an earlier one's having found the code."""
    sys.path[:] = path
    for name in [name for name in sys.modules if name.partition(".")[0] == "lvbundle"]:
        del sys.modules[name]


for kind in ("train", "inference"):
    afresh()
    torch.save(bundle.load(root.name, bundle_dir=root.parent, workflow_type=kind).state_dict(), out / f"{kind}.pt")
    workflow = bundle.create_workflow(config_file=str(root / "configs" / f"{kind}.json"), workflow_type=kind)
    assert workflow.check_properties() == []
afresh()
bundle.verify_net_in_out("network_def", meta, config)
for export, name in ((bundle.ckpt_export, "model.ts"), (bundle.onnx_export, "model.onnx")):
    afresh()
    export("network_def", str(out / name), weights, meta, config)
