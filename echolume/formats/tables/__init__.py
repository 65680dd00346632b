"""Text tables of numbers: reading them as people save them, and writing CSV."""
