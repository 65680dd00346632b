"""The `deidentify` command."""


def deidentify() -> None:  # SKELETON
    """De-identify."""
