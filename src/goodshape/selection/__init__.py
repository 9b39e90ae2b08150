"""The table of candidates, out-of-fold predictions and stacking."""
