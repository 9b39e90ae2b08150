"""Why a network trains badly: its units, its curvature, and findings in plain words."""
