"""Proof of accuracy: the prober against a subject whose true timing is known."""
