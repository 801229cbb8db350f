"""From a table to what a learner takes. The steps here are fitted inside each fold."""
