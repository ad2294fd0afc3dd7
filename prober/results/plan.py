"""The plan of a run: everything that is decided before any sound."""

from prober.config.room import Site
from prober.config.suite import Step, Suite, Timing, step_key
from prober.files import Stored
from prober.stimulus.fixtures import Fixtures, seeded


class PlannedStep(Stored):
    scenario: str
    step: Step
    timeout_s: float
    talker_db_spl: float
    background_offset: int  # the frame of the background's loop at which it starts

    @property
    def key(self) -> str:
        return step_key(self.scenario, self.step.id)


class Plan(Stored):
    schema_version: int = 1
    suite: str
    room: str
    distance_m: float
    simulated: bool
    language: str
    seed: int
    timing: Timing
    fixtures_sha256: dict[str, str]
    steps: list[PlannedStep]


def make_plan(name: str, suite: Suite, fixtures: Fixtures, site: Site) -> Plan:
    def planned(scenario: str, step: Step) -> PlannedStep:
        n_frames = len(fixtures.backgrounds[step.background].samples) if step.background else 1
        return PlannedStep(
            scenario=scenario,
            step=step,
            timeout_s=step.timeout_s or suite.timing.timeout_s,
            talker_db_spl=step.talker_db_spl or site.room.talker_db_spl,
            background_offset=int(seeded(suite.seed, step_key(scenario, step.id)).integers(n_frames)),
        )

    return Plan(
        suite=name,
        room=site.name,
        distance_m=site.distance_m,
        simulated=site.simulated,
        language=suite.language,
        seed=suite.seed,
        timing=suite.timing,
        fixtures_sha256=fixtures.sha256,
        steps=[planned(scenario, step) for scenario, step in suite.steps()],
    )
