"""The list of what a file says about itself."""
