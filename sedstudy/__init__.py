"""Hyperparameter studies for sound event detection. The Python interface is `sedstudy.api`."""

import sys

__version__ = "0.5.0"

if sys.platform == "win32":
    raise ImportError("sedstudy runs on Linux and macOS. On Windows, install it inside WSL.")
