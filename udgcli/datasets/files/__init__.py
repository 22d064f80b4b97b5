"""Files in folders and archives, and what their paths say about the samples."""
