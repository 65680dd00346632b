"""What is learnt from a picture before it is filtered: where its tissue lies, its tint and its speckle."""
