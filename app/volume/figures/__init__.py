"""Pictures and movies of the views."""
