"""One small class per method. `registry` lists them without importing torch."""
