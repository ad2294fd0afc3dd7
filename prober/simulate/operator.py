"""A simulated room with all that a run needs in it: the subject, people who speak, and a television."""

import itertools
from dataclasses import replace

import numpy as np

from prober.audio.levels import amplitude_of
from prober.audio.sound import RATE_HZ, Array
from prober.config.room import Site
from prober.plan.plan import Plan, PlannedStep
from prober.simulate.script import Defect, ScriptBuilder, Trait, spoken
from prober.simulate.subject import Script, Subject
from prober.simulate.world import SimulatedDevice, scene_for
from prober.stimulus.fixtures import Fixtures

_PERSON_DB_SPL, _TELEVISION_DB_SPL = 66.0, 50.0  # at 1 m
_REACTION_S = 0.7


class SimulatedOperator:
    attended = True

    def __init__(self, site: Site, plan: Plan, fixtures: Fixtures, traits: frozenset[Trait] = frozenset()) -> None:
        self._site, self._fixtures, self._traits = site, fixtures, traits
        self._builder = ScriptBuilder(plan, fixtures, traits)
        self._subject = Subject(Script({}, []))
        self._television: Array | None = None
        self._device: SimulatedDevice | None = None
        self._seeds = itertools.count()
        self._promised: str | None = None

    def open_device(self) -> SimulatedDevice:
        """As on real hardware, the delay is another each time."""
        seed = next(self._seeds)
        delay_s = np.random.default_rng(seed).uniform(0.04, 0.12)
        scene = replace(scene_for(self._site), delay_s=delay_s, elsewhere=self._television)
        self._device = SimulatedDevice(scene, self._subject, seed)
        return self._device

    def ask(self, request: str) -> None:
        """A simulated subject has nothing to set or to forget."""

    def switch_television(self, on: bool) -> None:
        self._television = self._builder.story() * amplitude_of(_TELEVISION_DB_SPL - 94) if on else None

    def begin(self, planned: PlannedStep) -> None:
        self._subject.follow(self._builder.script(planned))
        self._promised = planned.step.effect.command if planned.step.effect else None

    def prompt_talker(self, planned: PlannedStep) -> None:
        assert self._device and planned.step.prompt
        words = spoken(self._fixtures.clips[planned.step.prompt].sound.at(RATE_HZ))
        self._device.say_elsewhere(np.pad(words, (round(_REACTION_S * RATE_HZ), 0)) * amplitude_of(_PERSON_DB_SPL - 94))

    def holds(self, command: str) -> bool:
        promised, self._promised = self._promised, None
        return command == promised and Defect.BREAKS_PROMISES not in self._traits
