"""Tajima's test of neutral evolution, against a simulated coalescent."""

from ._coalescent import simulate_neutral, simulate_tajimas_d
from ._neutrality import NeutralityTestResult, neutrality_test
from ._tajima import summarize_haplotypes, tajimas_d, tajimas_d_from_summary

__all__ = [
    "NeutralityTestResult",
    "neutrality_test",
    "simulate_neutral",
    "simulate_tajimas_d",
    "summarize_haplotypes",
    "tajimas_d",
    "tajimas_d_from_summary",
]
