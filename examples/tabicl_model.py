"""TabICL v2 as a learner.

    pip install tabicl
    smootherlab serve examples/tabicl_model.py::learner

The weights come from the Hugging Face hub. To use your own copy, set TABICL_WEIGHTS to
the file or its folder.
"""

import os
from pathlib import Path

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

from huggingface_hub import hf_hub_download
from tabicl import TabICLRegressor

REPOSITORY, FILE = "jingang/TabICL", "tabicl-regressor-v2-20260212.ckpt"

weights = Path(os.environ.get("TABICL_WEIGHTS") or hf_hub_download(REPOSITORY, FILE)).expanduser()
weights = (weights / FILE if weights.is_dir() else weights).absolute()
if not weights.is_file():
    raise FileNotFoundError(f"There are no weights at {weights}")

# It gives no gradients when predicting, so J is found through fit and predict.
# More members in the ensemble multiply the cost of every fit.
learner = TabICLRegressor(
    model_path=str(weights),
    allow_auto_download=False,
    n_estimators=1,
    device="cpu",
    use_amp=False,  # half precision is too coarse for J
    random_state=0,
)
learner.name = "TabICL"
