"""The files that users write, as typed and frozen models."""
