"""The docs' examples: each block whose first line is a comment that names its file."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def save_examples(page, folder):
    for text, name in re.findall(
        r"```\w+\n(# (\w+\.\w+)\n.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL
    ):
        (folder / name).write_text(text)


def shell_lines(page):
    return re.search(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[
        1
    ].splitlines()
