"""The PACS in the window."""
