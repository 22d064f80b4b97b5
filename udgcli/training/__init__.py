"""The one training loop, with its checkpoints, devices and process groups."""
