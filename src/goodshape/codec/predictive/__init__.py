"""Lossless and bounded-error coding, where each pixel is predicted from those before it."""
