"""The Ultrasound tab."""
