"""What a run needs besides sound: people, a television, and things that the subject switches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from prober.plan.plan import PlannedStep
from prober.run.hooks import Hooks


class Operator(Protocol):
    @property
    def attended(self) -> bool:
        """Somebody is there to be asked."""

    def ask(self, request: str) -> None:
        """Returns when it is done."""

    def switch_television(self, on: bool) -> None: ...

    def begin(self, planned: PlannedStep) -> None:
        """The step is about to be played."""

    def prompt_talker(self, planned: PlannedStep) -> None:
        """The person is to speak now."""

    def holds(self, command: str) -> bool:
        """Whether an effect's command succeeds. It is called from another thread."""


@dataclass(frozen=True)
class RealOperator:
    hooks: Hooks
    tell: Callable[[str], None] = print
    wait_for: Callable[[str], None] | None = None  # None without a terminal

    @property
    def attended(self) -> bool:
        return self.wait_for is not None

    def ask(self, request: str) -> None:
        assert self.wait_for
        self.wait_for(request)

    def switch_television(self, on: bool) -> None:
        if on:
            self.ask("Switch the television on, to a programme with speech.")
        else:
            self.ask("Switch the television off.")

    def begin(self, planned: PlannedStep) -> None:
        if planned.step.live:
            self.tell(
                f"Get ready, {planned.speaker}. Stand by the loudspeaker. You will say: "
                f"{planned.words}"
            )

    def prompt_talker(self, planned: PlannedStep) -> None:
        self.tell(f"NOW, {planned.speaker}: {planned.words}")

    def holds(self, command: str) -> bool:
        return self.hooks.succeeds(command, self.hooks.profile.commands[command])
