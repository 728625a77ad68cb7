"""Dataset files, label tables, audio, and their checks."""
