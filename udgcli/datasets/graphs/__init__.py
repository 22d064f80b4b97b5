"""`dataset: graphs`: molecules, the TUDataset text layout, and square matrices."""
