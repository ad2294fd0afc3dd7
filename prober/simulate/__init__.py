"""A simulated room, and a reference assistant that reacts to what it hears."""
