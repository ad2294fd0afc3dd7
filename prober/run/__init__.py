"""The live parts: calibrating, conducting steps, and assessing them as they finish."""
