"""Fits the training step to the machine that it runs on."""

import ctypes
import platform

import torch

# glibc's numbers for these parameters of `mallopt`.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


def best_device() -> torch.device:
    """A GPU if torch finds one, or else the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_card() -> bool:
    """Whether this process can train on a GPU."""
    return best_device().type == "cuda"


def device_name(device: torch.device) -> str:
    """Names a card, or says "CPU"."""
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"


def has_bf16(device: torch.device) -> bool:
    """Whether the device computes in bfloat16 natively, and does not just emulate it."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def keep_freed_pages() -> None:
    """Makes this process keep the memory that it frees, if it runs on glibc.

    By default glibc returns large blocks to the system, and faulting them in again can cost as
    much as the arithmetic.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
