"""Checks a space against the data and the hardware, and creates, runs and uses a study."""
