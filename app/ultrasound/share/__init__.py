"""De-identifying clips in the window."""
