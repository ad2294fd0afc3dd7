"""Tests a voice assistant through the air of a real room."""

from pathlib import Path

__version__ = "0.1.0"
DEFAULT_SUITE = "room-checklist"
_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the suites, rooms and service files inside the package; a checkout has them beside it.
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent
