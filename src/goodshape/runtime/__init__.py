"""Compiling, threads, joblib, progress and interruption."""
