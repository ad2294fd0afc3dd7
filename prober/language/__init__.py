"""Reads German and English text by rules: spellings, quantities, and what each clause does."""
