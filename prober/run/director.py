"""The first release's name of `ScenarioSetup`."""

from prober.run.scenario_setup import ScenarioSetup

Director = ScenarioSetup
