"""Measures paimon-sql beside other engines. `docs/performance.md` gives the method."""
