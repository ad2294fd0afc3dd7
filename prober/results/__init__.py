"""What is stored: run records, calibrations and baselines, and how runs compare."""
