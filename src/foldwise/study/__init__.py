"""The main job. `fitting` runs its steps in order:

1. `job`: which rows and columns to learn from, and on which folds.
2. `searching`: race the portfolio's candidates, and blend the best.
3. `examining`: diagnose and check the winner.
4. `results`: what was found, and its files. `pages` words the report.

`unlabelled` has the jobs with no target.
"""
