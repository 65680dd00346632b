"""A second clip beside the first."""
