"""How a run was asked for, as far as its selection does not say."""

from typing import Literal

from pydantic import Field

from prober.files import Stored


class Invocation(Stored):
    """How a run was started, so that it can be continued or confirmed.

    Attributes:
        room, suite: Each a name, or the path of a file.
        simulate, settings, state, defects, manners: As `--simulate`, `--setting`, `--state`,
            `--defect` and `--manner`.
        has_held_out: The suite has held-out scripts.
    """

    room: str
    suite: str
    simulate: bool = False
    settings: dict[str, str] = Field(default_factory=dict)
    state: Literal["warm", "cold"] | None = None
    defects: tuple[str, ...] = ()
    manners: tuple[str, ...] = ()
    has_held_out: bool = False
