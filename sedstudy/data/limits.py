"""The sizes past which input is refused. `docs/data.md` states them."""

MAX_TABLE_BYTES = 256 << 20
MAX_ROWS = 2_000_000
MAX_CLASSES = 2_000
MAX_ANNOTATORS = 10_000
MAX_RECORDING_HOURS = 24
MAX_SECONDS = 7 * 24 * 3600
"""For any time in a table."""
