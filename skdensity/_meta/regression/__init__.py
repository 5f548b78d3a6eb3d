"""The law of a target given a row: predictions out of fold, and a density beside them."""
