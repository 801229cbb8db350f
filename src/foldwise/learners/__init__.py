"""The families of learners. Each meets the engine only through `foldwise.core.family`."""
