"""Carrying out a plan: its tasks, and the threads, executor or cluster that they run on."""
