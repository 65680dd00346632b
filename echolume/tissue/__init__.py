"""What is measured in a picture before it is filtered: where its tissue lies, its tint and its speckle."""
