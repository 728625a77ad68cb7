"""Scoring whole recordings with trained weights."""
