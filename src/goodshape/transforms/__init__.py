"""Fixed maps before and after a network: one a file."""
