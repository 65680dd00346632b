"""Formats that are a header and an array. Each module opens its files as clips and as volumes."""
