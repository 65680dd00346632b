"""Volumes: a module per format."""
