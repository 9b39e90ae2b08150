"""How good a fit is and why: its held-out predictions, units and curvature, and findings."""
