"""Shaders, icons, presets, weights and the style sheet."""

from pathlib import Path


def resource_path(name: str) -> Path:
    return Path(__file__).parent / name


def resource_text(name: str) -> str:
    return resource_path(name).read_text(encoding="utf-8")
