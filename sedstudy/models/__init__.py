"""Networks, pooling, attention, losses, crowd layers and augmentations."""
