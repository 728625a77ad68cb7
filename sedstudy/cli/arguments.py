"""The arguments that several commands share, and the rule that none is given twice."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from sedstudy.errors import InputError

Space = Annotated[
    str, typer.Option("--space", metavar="FILE", help="A space file, or a shipped space's name.")
]
SpaceOrAuto = Annotated[
    str | None,
    typer.Option("--space", metavar="FILE", help="A space file or a shipped one. [default: auto]"),
]
Within = Annotated[
    str | None, typer.Option(metavar="TIME", help="Bounds the whole study, as in 10m or 2h.")
]
Data = Annotated[
    Path | None,
    typer.Option("--data", help="A dataset file, a folder that holds one, or a DESED root."),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Overrides a key of the space file."),
]
Address = Annotated[
    str | None,
    typer.Option("--address", metavar="HOST:PORT", help="A running Ray cluster's head, or 'auto'."),
]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The study's folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Prints one JSON object.")]

Metrics = Annotated[
    list[str] | None,
    typer.Option("--metric", help="A metric, such as mpauc or 'psds(dtc=0.5 gtc=0.5)'."),
]
Segment = Annotated[float, typer.Option(help="Seconds per segment.")]
Threshold = Annotated[
    float | None, typer.Option(help="Turns scores into detections for the F1s. [default: 0.5]")
]
Annotators = Annotated[
    str, typer.Option(metavar="majority|each", help="What a truth with annotators means.")
]
Heard = Annotated[
    str | None,
    typer.Option(metavar="all|listed", help="Which clips with a duration the annotators heard."),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(metavar="KIND=NAME", help="Names a column of the truth, as in onset=from."),
]
DetectionColumns = Annotated[
    list[str] | None, typer.Option(metavar="KIND=NAME", help="The same for the detections.")
]
Label = Annotated[
    str | None, typer.Option(help="The class of every event, where tables have none.")
]


class StrictCommand(TyperCommand):
    """Refuses an option that is given twice, where the parser would keep the last value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parses the arguments, once none of them is repeated."""
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for parameter, times in Counter(given).items():
            if times > 1 and not (parameter.multiple or getattr(parameter, "is_flag", False)):
                raise InputError(f"{parameter.opts[0]} is given {times} times. It takes one value.")
        return super().parse_args(ctx, args)


def pairs(texts: list[str] | None, what: str) -> dict[str, str]:
    """Reads arguments of the form `KEY=VALUE`.

    Raises:
        InputError: If one has another form, or a key is given twice.
    """
    found: dict[str, str] = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not (key and equals and value):
            raise InputError(f"{what} {text}: write it as a name, then '=', then its value.")
        if key in found:
            raise InputError(f"{what} {key} is given twice. Keep one.")
        found[key] = value
    return found
