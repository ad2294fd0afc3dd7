"""All that is decided before any sound: the chosen steps, their order, and the backgrounds."""
