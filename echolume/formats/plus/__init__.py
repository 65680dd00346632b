"""The PLUS toolkit's configurations and tracked sequences."""
