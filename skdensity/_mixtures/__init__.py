"""Fitting finite mixtures, the parametric member of the default stack."""
