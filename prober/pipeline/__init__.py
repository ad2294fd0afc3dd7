"""From stored takes to a record. It holds no device, so a run, an analysis and a recovery can all use it."""
