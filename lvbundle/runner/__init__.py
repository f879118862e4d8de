"""Many studies, from their inputs to their files. `docs/cohorts.md` describes a run."""

from lvbundle.runner.run import Runner

__all__ = ["Runner"]
