"""The three linked slice views."""
