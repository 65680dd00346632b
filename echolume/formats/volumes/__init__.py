"""Volumes: the reader and the writer of each format."""
