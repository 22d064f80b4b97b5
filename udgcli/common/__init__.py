"""What every layer needs: errors, messages, safe file writes, named seeds and process ranks."""
