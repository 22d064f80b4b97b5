"""Label subsets, probes, diagnostics and statistics: arrays in, numbers out."""
