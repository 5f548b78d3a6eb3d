"""Numerical tools that know nothing of densities."""
