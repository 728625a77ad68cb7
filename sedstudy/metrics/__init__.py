"""Scores and events in, numbers out."""
