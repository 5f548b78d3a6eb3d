"""A histogram's cells: their axes, and the counts in those that are occupied."""
