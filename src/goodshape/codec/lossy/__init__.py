"""Lossy coding: blocks of the DCT, quantised along a trellis. Formats 1 and 2 share it."""
