"""The computing service: pages ask it for results, and visitors share it fairly."""

from .page import page_run, page_runner
from .runner import Runner, Superseded, remembered
from .visits import current_token, forget, keep_private, visit_of

__all__ = [
    "Runner",
    "Superseded",
    "current_token",
    "forget",
    "keep_private",
    "page_run",
    "page_runner",
    "remembered",
    "visit_of",
]
