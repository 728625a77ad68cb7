"""Checkpoints that know when they are damaged."""

import io
import zlib

import torch

from sedstudy.store.outputs import Epoch
from sedstudy.store.run_folder import RunWriter
from sedstudy.training.runnable import Runnable

CHECKSUM_BYTES = 4


def save_checkpoint(writer: RunWriter, trainer: Runnable, history: list[Epoch]) -> None:
    """Stores a trainer's state, with the epochs that led to it."""
    content = io.BytesIO()
    torch.save(trainer.state_dict() | {"history": [vars(epoch) for epoch in history]}, content)
    state = content.getvalue()
    writer.save_checkpoint(len(history), state + _checksum(state))


def restore_checkpoint(writer: RunWriter, trainer: Runnable) -> list[Epoch]:
    """Loads the newest whole checkpoint into a trainer, and returns the epochs that led to it."""
    for path in writer.folder.checkpoints():
        content = path.read_bytes()
        stored = content[:-CHECKSUM_BYTES]
        if not stored or _checksum(stored) != content[-CHECKSUM_BYTES:]:
            print(f"{path} is damaged, so the run goes on from an earlier epoch.", flush=True)
            continue
        state = torch.load(io.BytesIO(stored), map_location="cpu", weights_only=True)
        history = [Epoch(**fields) for fields in state.pop("history")]
        trainer.load_state_dict(state)
        writer.save_history(history)
        return history
    return []


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(CHECKSUM_BYTES, "little")
