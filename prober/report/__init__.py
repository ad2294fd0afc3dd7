"""Renderers of a record: terminal, roll-up, page and exports."""
