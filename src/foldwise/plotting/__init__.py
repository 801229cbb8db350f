"""Figures from plain arrays, in one style. Every `.plot()` calls these."""
