"""Keeping measurements between runs, and opening exported ones."""
