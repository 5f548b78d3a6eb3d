"""Fitted distributions: immutable, on plain arrays, with no validation."""
