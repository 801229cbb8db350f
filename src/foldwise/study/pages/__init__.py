"""What the reports of `fit` and `explore` say."""
