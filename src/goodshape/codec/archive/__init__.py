"""Whole files and folders to `.gsi` files, and back as they were."""
