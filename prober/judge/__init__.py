"""Pure rules from a measured take to an outcome: events, verdicts and checks on the words."""
