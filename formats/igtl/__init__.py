"""OpenIGTLink messages."""
