"""What the readers of every kind of data share: files, tables, splits and the prepared store."""
