"""Named arrays, such as the dictionary and the measurements of a reconstruction."""
