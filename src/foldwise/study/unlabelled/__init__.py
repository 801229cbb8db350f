"""The jobs with no target: exploring, imputing and sampling a table."""
