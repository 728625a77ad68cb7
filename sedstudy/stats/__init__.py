"""Intervals and verdicts, over seeds and recordings together."""
