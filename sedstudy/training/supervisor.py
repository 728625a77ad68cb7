"""Runs a command, and ends it with all its children when standard input closes.

The worker holds the other end, so this happens even if the worker is killed. It is started as a
script in a session of its own, and imports nothing of sedstudy's.
"""

import os
import signal
import subprocess
import sys
import threading


def _end_all_when_input_closes() -> None:
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=_end_all_when_input_closes, daemon=True).start()
    try:
        code = subprocess.call(sys.argv[1:], stdin=subprocess.DEVNULL)
    except OSError as error:
        sys.exit(f"{sys.argv[1]} cannot be started: {error.strerror}.")
    sys.exit(code if code >= 0 else 128 - code)
