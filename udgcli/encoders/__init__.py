"""The part of a run that is kept: stored samples in, feature vectors out."""
