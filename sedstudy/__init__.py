"""Hyperparameter studies for sound event detection. The Python interface is `sedstudy.api`."""

__version__ = "0.5.0"
