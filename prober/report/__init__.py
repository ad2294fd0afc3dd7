"""Renderers of a record, and its delivery."""
