"""What a file says of itself: the patient over the image, and the list of tags."""
