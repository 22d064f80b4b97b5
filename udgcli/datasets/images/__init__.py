"""Images from folders, archives and manifests."""
