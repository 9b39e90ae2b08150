"""Minimisers. They see an objective and a flat vector, never a network."""
