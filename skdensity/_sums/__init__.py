"""Engines that sum kernels. `choose` picks among them and holds them to ``rtol``.

An exact engine (`blocked`, `pruned`, `window`) returns log sums. A fast engine
(`line_grid`, `grid`, `running`) returns sums with a bound on the error of each, and the
queries whose bound is too wide go on to an exact one.
"""
