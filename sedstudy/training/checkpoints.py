"""Checkpoints that know when they are damaged."""

import io
import zlib
from typing import Any

import torch

from sedstudy.store.run_folder import RunFolder, RunWriter

KEPT = 2


def save_checkpoint(writer: RunWriter, epoch: int, state: dict[str, Any]) -> None:
    content = io.BytesIO()
    torch.save(state, content)
    content.write(zlib.crc32(content.getvalue()).to_bytes(4, "little"))
    name = f"checkpoint-{epoch:06d}.pt"
    writer.write(name, content.getvalue())
    for older in [path for path in writer.folder.checkpoints() if path.name <= name][KEPT:]:
        older.unlink(missing_ok=True)


def load_checkpoint(folder: RunFolder) -> dict[str, Any] | None:
    """The newest that is whole."""
    for path in folder.checkpoints():
        content = path.read_bytes()
        if len(content) > 4 and zlib.crc32(content[:-4]).to_bytes(4, "little") == content[-4:]:
            return torch.load(io.BytesIO(content[:-4]), map_location="cpu", weights_only=True)
        print(f"{path} is damaged, so the run goes on from the checkpoint before it.", flush=True)
    return None
