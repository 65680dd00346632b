"""The depth ruler."""
