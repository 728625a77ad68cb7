"""What an official tool made of one metric."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Opinion:
    """Our value of a metric beside that of psds_eval or sed_eval."""

    metric: str
    ours: float
    official: float | None
    """None where the tool refuses the input or gives no number."""
    status: str
    """`agrees`, `explained`, `unchecked` or `fault`."""
    reasons: list[str]
