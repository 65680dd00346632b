"""Finding a structure in a volume, correcting it, and measuring it."""
