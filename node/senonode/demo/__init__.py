"""A node and a small PACS on loopback, for the demo, the tests and the benchmarks."""
