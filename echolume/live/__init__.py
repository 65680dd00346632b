"""The live path from a source to a picture that is ready to draw."""
