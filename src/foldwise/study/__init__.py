"""The main job in order: read, plan folds, sweep the portfolio, diagnose, deliver."""
