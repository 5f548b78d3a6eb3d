"""Bandwidth selection, on samples. `select` is the way in."""
