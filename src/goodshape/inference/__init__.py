"""Priors, the evidence, posteriors and calibration."""
