"""Keeping failures as pinned cases, and rerunning suites of them."""
