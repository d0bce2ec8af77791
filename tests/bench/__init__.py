"""Benchmarks. Each rows_NAME.py has a run(bench) that measures some rows of the table."""
