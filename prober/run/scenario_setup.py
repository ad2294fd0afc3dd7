"""Puts the subject and the room into the state that each step assumes, and notes what was done."""

import time
from collections import Counter
from collections.abc import Callable

from prober.config.subject import ASK, Profile
from prober.config.values import duration_label
from prober.errors import InputError, RigError
from prober.outcomes import Reason
from prober.pipeline.open_record import OpenRecord
from prober.plan.plan import Plan, PlannedStep
from prober.results.record import Reset
from prober.run.hooks import Hooks
from prober.run.operator import Operator

# Lengths are estimates, and the subject's session began before the run did.
_SESSION_SHARE = 0.85
_READY_POLL_S = 1.0


def _scenario_lengths_s(plan: Plan) -> dict[tuple[str, int], float]:
    lengths_s: dict[tuple[str, int], float] = Counter()  # type: ignore[assignment]
    for planned in plan.steps:
        lengths_s[planned.scenario, planned.attempt] += planned.length_s()
    return lengths_s


def preflight_warnings(plan: Plan, profile: Profile, own_subject: bool) -> list[str]:
    """Warnings that are known before any sound. Raises if the profile lacks what the plan needs.

    With `own_subject`, it is the prober's simulated one, which needs no profile.
    """
    for planned in plan.steps:
        name = planned.step.effect and planned.step.effect.command
        if name and not own_subject and name not in profile.commands:
            raise InputError(
                f"prober.yaml: step '{planned.key}' needs the command '{name}'. Add it to subject.commands."
            )
    longest_s = max(_scenario_lengths_s(plan).values()) if profile.reset else plan.length_s()
    if own_subject or longest_s < _SESSION_SHARE * profile.session_limit:
        return []
    return [
        f"This takes about {duration_label(longest_s)} in one session, and the subject may end a session after "
        f"{duration_label(profile.session_limit)}. Raise its limit and subject.session_limit, or set subject.reset."
    ]


class ScenarioSetup:
    """`pause` closes the sound device, which cannot wait for a person or a command."""

    def __init__(
        self, plan: Plan, hooks: Hooks, operator: Operator, record: OpenRecord, pause: Callable[[], None]
    ) -> None:
        self._plan, self._hooks, self._operator, self._record, self._pause = plan, hooks, operator, record, pause
        self._profile = hooks.profile
        self._lengths_s = _scenario_lengths_s(plan)
        self._settings = dict(self._profile.settings)
        self._scenario: tuple[str, int] | None = None
        self._obstacle: RigError | None = None
        self._session_began_s = 0.0
        self._television = False

    def open(self) -> None:
        """Raises if the subject is not there to be tested."""
        self._record.update(signature=(signature := self._hooks.signature()))
        if signature is not None and (lacking := [key for key in self._profile.signature if key not in signature]):
            self._record.warn(f"The subject's state lacks {', '.join(lacking)}, so a change there would go unnoticed.")

    def close(self) -> None:
        self._hooks.end()
        if (before := self._record.record.signature) is None:
            return
        try:
            after = self._hooks.signature(must_be_ready=False) or {}
        except RigError as error:
            self._record.warn(f"It is not known whether the subject changed during the run. {error.finding}")
            return
        if changed := sorted(key for key in before | after if before.get(key) != after.get(key)):
            self._record.update(invalid=f"The subject changed during the run ({', '.join(changed)}). Run again.")

    def prepare(self, planned: PlannedStep, now_s: float) -> None:
        """Raises if the step cannot be played."""
        if self._scenario != (planned.scenario, planned.attempt):
            self._scenario, self._obstacle = (planned.scenario, planned.attempt), None
            try:
                self._reset(planned, now_s)
                self._configure(planned.scenario)
            except RigError as error:
                self._obstacle = error
        if self._obstacle:
            raise self._obstacle
        if (planned.step.live or planned.live_background) and not self._operator.attended:
            raise RigError(Reason.NEEDS_A_PERSON, "This step is live, and there is no terminal.")
        if planned.live_background != self._television:
            self._pause()
            self._operator.switch_television(planned.live_background)
            self._television = planned.live_background

    def _reset(self, planned: PlannedStep, now_s: float) -> None:
        ends_s = now_s - self._session_began_s + self._lengths_s[planned.scenario, planned.attempt]
        expires = ends_s > _SESSION_SHARE * self._profile.session_limit
        command = None if self._profile.reset == ASK and not self._operator.attended else self._profile.reset
        if not (self._plan.scenarios[planned.scenario].reset or (expires and command)):
            return
        if command:
            self._pause()
            self._session_began_s = now_s
        if command == ASK:
            self._operator.ask(
                f"Reset the subject for '{planned.scenario}': clear its memory, and begin a new session."
            )
        elif command:
            self._hooks.run("reset", command)
        elif planned is not self._plan.steps[0]:
            self._record.warn("The subject was not reset between scenarios, so it may remember earlier ones.")
        by = "none" if not command else "tester" if command == ASK else "command"
        reset = Reset.model_validate({"scenario": planned.scenario, "attempt": planned.attempt, "by": by})
        self._record.note_reset(reset)
        if command:
            self._await_ready()

    def _await_ready(self) -> None:
        deadline = time.monotonic() + self._profile.command_deadline_s
        while True:
            try:
                self._hooks.signature()
                return
            except RigError:
                if time.monotonic() > deadline:
                    raise
            time.sleep(_READY_POLL_S)

    def _configure(self, scenario: str) -> None:
        asked = self._plan.scenarios[scenario].settings
        wanted = {key: value for key, value in asked.items() if self._settings.get(key, "").lower() != value.lower()}
        if not wanted:
            return
        listed = ", ".join(f"{key} = {value}" for key, value in wanted.items())
        if self._profile.configure:
            self._pause()
            self._hooks.run("configure", self._profile.configure, wanted)
        elif self._operator.attended:
            self._pause()
            self._operator.ask(f"Set the subject to {listed}.")
        elif wanted.keys() & self._settings.keys():
            raise RigError(
                Reason.SETTINGS_DIFFER, f"'{scenario}' needs {listed}, and the subject is declared otherwise."
            )
        else:
            self._record.warn(f"Nobody confirmed that the subject is set to {listed}.")
            return
        self._settings |= wanted
        self._record.note_settings(scenario, wanted)
