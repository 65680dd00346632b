"""The Volume tab."""
