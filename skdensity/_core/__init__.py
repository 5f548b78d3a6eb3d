"""Validation, the encoding of columns, and the public methods of every density."""
