"""Users' files to data frames, and back."""
