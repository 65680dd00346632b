"""Small files of every format, ways to damage them, and a confined process to read them in."""
