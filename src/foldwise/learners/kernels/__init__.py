"""Support vector machines, and the Nyström features that stand in for them on large tables."""
