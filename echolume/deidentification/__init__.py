"""Removing what identifies a patient, from headers and from pixels."""
