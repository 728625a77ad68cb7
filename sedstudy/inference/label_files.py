"""One recording's events, as the programs that people label in read them."""

import csv
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from sedstudy.options import Settings

USUAL_RATE = 16_000


class LabelFormat(NamedTuple):
    """How a file is named and written."""

    suffix: str
    text: Callable[[pd.DataFrame, Settings], str]
    """Takes the recording's events and the model's settings."""


def _tabbed(table: pd.DataFrame, header: bool) -> str:
    # Neither program knows of quoting.
    return table.to_csv(sep="\t", index=False, header=header, quoting=csv.QUOTE_NONE)


def _raven(events: pd.DataFrame, settings: Settings) -> str:
    """A box spans the band that the model hears."""
    rate = settings.get("features.sample_rate", USUAL_RATE)
    columns = {
        "Selection": range(1, len(events) + 1),
        "View": "Spectrogram 1",
        "Channel": 1,
        "Begin Time (s)": events["onset"],
        "End Time (s)": events["offset"],
        "Low Freq (Hz)": settings.get("features.min_hz", 0),
        "High Freq (Hz)": settings.get("features.max_hz") or rate / 2,
        "Annotation": events["event_label"],
        "Confidence": events["confidence"],
    }
    return _tabbed(pd.DataFrame(columns), header=True)


def _audacity(events: pd.DataFrame, settings: Settings) -> str:
    return _tabbed(events[["onset", "offset", "event_label"]], header=False)


LABEL_FORMATS = {
    "raven": LabelFormat(".Table.1.selections.txt", _raven),
    "audacity": LabelFormat(".txt", _audacity),
}
