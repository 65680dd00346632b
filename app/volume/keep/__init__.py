"""Work that comes back with its volume."""
