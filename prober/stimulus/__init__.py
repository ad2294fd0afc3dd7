"""What the prober plays: clips, voices, backgrounds and test noise."""
