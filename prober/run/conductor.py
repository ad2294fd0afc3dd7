"""The first release's name of `StepRunner`."""

from prober.run.step_runner import StepRunner

Conductor = StepRunner
