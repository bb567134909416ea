"""Simulated games, which stand in for the corpus in the demo, the tests and the benchmarks."""
