"""The engine: folds, planning, the sweep and its results. It names no family."""
