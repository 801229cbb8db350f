"""A log loss of linear scores: its objective for `newton`, and proximal steps for an L1 penalty."""
