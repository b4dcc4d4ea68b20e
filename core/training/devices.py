"""Where to train."""

import re

import torch

from ..settings import require


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def usable_devices(wanted: str) -> list[str]:
    """The devices of this machine that `wanted` names: `cuda` stands for every NVIDIA GPU."""
    require(
        re.fullmatch(r"cpu|mps|cuda(:\d+)?", wanted),
        f"Unknown device {wanted!r}. Choose cpu, mps, cuda, or one GPU such as cuda:1.",
    )
    present = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    present += ["mps"] * torch.backends.mps.is_available()
    found = [device for device in present if wanted in (device, device.partition(":")[0])]
    require(found, f"PyTorch finds no device {wanted} here. Choose from: {', '.join(present)}.")
    return found


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", None)  # private, so it may vanish
    return device.type == "cpu" and native is not None and bool(native())
