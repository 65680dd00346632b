"""Making and correcting segments."""
