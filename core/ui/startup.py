"""Work done once, before the first visitor."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


def _prepare() -> None:
    import torch

    from ..api import jacobians, learners
    from . import figures, frame, sidebar  # noqa: F401

    torch.set_num_threads(1)  # the cores go to different visitors
    prompt = learners.sample(n=8)
    jacobians.jacobian("depth-1", prompt.x, prompt.y)  # the first call is slow
    gc.freeze()  # or every collection walks all of torch


@asynccontextmanager
async def warm(app: object) -> AsyncIterator[None]:
    await asyncio.to_thread(_prepare)
    from .rehearsal import rehearse

    rehearsing = asyncio.create_task(rehearse())
    yield
    rehearsing.cancel()
