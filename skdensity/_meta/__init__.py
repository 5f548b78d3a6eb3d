"""Estimators that build on any density."""
