"""From stored takes to a record. It holds no device, and serves a run, analysis and recovery."""
