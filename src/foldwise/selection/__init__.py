"""The engine. It names no family.

A search checks its arguments into a `Setting`: a `Sample`, its `Truth`, the splits and a plan. `running`
carries the plan out, on rows in memory or `streaming` by, and `results` are made of what comes back.
"""
