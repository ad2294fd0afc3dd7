"""The library. It is the only package that wires a run, for `Prober` and for the daemon."""
