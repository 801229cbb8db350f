"""The ways in: `sweep`, `GridSearchCV`, and the race of a portfolio."""
