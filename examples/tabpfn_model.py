"""TabPFN v2 (Prior Labs; weights under Apache 2.0 with attribution) as a learner.

    pip install tabpfn
    smootherlab serve examples/tabpfn_model.py::learner

The weights come from the Hugging Face hub. To use your own copy, set TABPFN_WEIGHTS to
the file or its folder. Later versions of the weights have a non-commercial licence.
"""

import os
from pathlib import Path

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("TABPFN_DISABLE_TELEMETRY", "1")
os.environ.setdefault("TABPFN_MODEL_CACHE_SIZE", "1")  # J takes 2n fits; build the network once

import torch
from huggingface_hub import hf_hub_download
from tabpfn import TabPFNRegressor

REPOSITORY, FILE = "Prior-Labs/TabPFN-v2-reg", "tabpfn-v2-regressor.ckpt"

weights = Path(os.environ.get("TABPFN_WEIGHTS") or hf_hub_download(REPOSITORY, FILE)).expanduser()
weights = (weights / FILE if weights.is_dir() else weights).absolute()
if not weights.is_file():
    raise FileNotFoundError(f"There are no weights at {weights}")

# Its own gradients skip the labels' mean and spread, so J is found through fit and predict.
# More members in the ensemble multiply the cost of every fit.
learner = TabPFNRegressor(
    model_path=str(weights),
    n_estimators=1,
    device="cpu",
    inference_precision=torch.float32,  # by default it may pick bfloat16, too coarse for J
    # By default it adds a hash of each row as a column, so its fit jumps at the rows' own x.
    inference_config={"FINGERPRINT_FEATURE": False},
    random_state=0,
)
learner.name = "TabPFN"
