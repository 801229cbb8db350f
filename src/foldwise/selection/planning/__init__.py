"""From an estimator and a grid to the order of work, before anything is fitted."""
