"""Decides which runs come next, and keeps the records of those that have started."""
