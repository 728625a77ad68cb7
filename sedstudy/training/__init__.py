"""One trial: batches, the mean teacher, checkpoints and validation."""
