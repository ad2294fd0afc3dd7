"""Samples, files, levels, and the devices that play and record them."""
