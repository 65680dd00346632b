"""The tools of the Segment page, each with its own controls."""
