"""Talking to a PACS, and receiving from a scanner."""
