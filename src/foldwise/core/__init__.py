"""What every layer stands on: the family protocol, validation, errors and threads."""
