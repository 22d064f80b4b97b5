"""One small class per method. `udgcli.settings.methods` lists them without importing torch."""
