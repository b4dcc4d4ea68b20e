"""Where the dashboard's files and the shipped checkpoints lie, in a wheel or a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
ROOT = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent
CHECKPOINTS = ROOT / "checkpoints"
QUALITY = CHECKPOINTS / "quality.json"  # written by benchmarks/quality.py
POOL_STUDY = CHECKPOINTS / "pool"
DIVERSITY, TRANSIENCE = CHECKPOINTS / "diversity", CHECKPOINTS / "transience"
