"""One module per stage: read files, call the packages below, write files."""
