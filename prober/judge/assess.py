"""The first release's place of `Assessor`."""

from prober.pipeline.assess import Assessor

__all__ = ["Assessor"]
