"""What is seen of a volume: the camera, the colours and the slices. No Qt."""
