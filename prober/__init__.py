"""Tests a voice assistant through the air of a real room."""

__version__ = "0.1.0"
DEFAULT_SUITE = "room-checklist"
