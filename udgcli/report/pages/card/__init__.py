"""The model card from `udg fit`. It travels with the bundle, so no figure on it rests on under ten samples."""
