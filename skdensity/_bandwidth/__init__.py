"""Bandwidth selection, on samples. `dispatch` is the way in."""
