"""The subject's own log, read and set beside a finished run. It changes no figure or verdict."""
