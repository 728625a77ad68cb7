"""Frame scores in; post-processing, thresholds and metrics out. It needs no torch."""
