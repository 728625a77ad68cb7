"""Fronts, intervals and effects, from what a study stored."""
