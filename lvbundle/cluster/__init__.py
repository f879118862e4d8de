"""A run on the workers of a Dask cluster. `docs/cohorts.md` describes it.

The scheduler imports this and `task`, so neither imports anything heavy.
"""
