"""The computing service: pages ask it for results, and visitors share it fairly."""

from .page import page_run, page_runner, run_here
from .runner import Runner, Superseded, remembered
from .visits import current_token, discard, forget, keep_private, visit_of

__all__ = [
    "Runner",
    "Superseded",
    "current_token",
    "discard",
    "forget",
    "keep_private",
    "page_run",
    "page_runner",
    "remembered",
    "run_here",
    "visit_of",
]
