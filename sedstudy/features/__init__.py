"""Mel features and their cache."""
