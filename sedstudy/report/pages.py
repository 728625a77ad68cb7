"""Fills in the page templates. Whatever they are given is escaped."""

from importlib import resources
from typing import Any

import jinja2

from sedstudy import __version__


def asset(name: str) -> str:
    """Reads one of the files that pages are made of."""
    return (resources.files("sedstudy.report") / "page" / name).read_text("utf-8")


def render(template: str, **values: Any) -> str:
    """Fills in a template, which may also use `version` and `style`."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["kind"] = lambda item: type(item).__name__
    page = environment.from_string(asset(template))
    return page.render(version=__version__, style=asset("page.css"), **values)
