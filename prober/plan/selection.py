"""What of a suite a tester has chosen to play, and how."""

from pathlib import Path

from pydantic import Field

from prober.files import Stored


class CueSweep(Stored):
    """The grid of a barge-in map.

    Attributes:
        after_s: The moments, from the answer's onset to the cue's start.
        levels_db: The levels of the cue, relative to the talker.
    """

    after_s: tuple[float, ...]
    levels_db: tuple[float, ...]


class Selection(Stored):
    """The options of `prober run` that decide what is played.

    Attributes:
        only, repeat, seed, quick, held_out, live, positives, negatives, stand_ins, move_on_early,
            sweep_cue: As the options of those names.
        duration_s, sweep_snr_db: As `--duration` and `--sweep-snr`.
        vary: The values of each setting that an experiment varies.
    """

    only: tuple[str, ...] = ()
    repeat: int = 1
    seed: int | None = None
    duration_s: float | None = None
    quick: bool = False
    held_out: bool = False
    sweep_snr_db: tuple[float, ...] = ()
    live: tuple[str, ...] = ()
    positives: Path | None = None
    negatives: Path | None = None
    stand_ins: bool = False
    move_on_early: bool = False
    sweep_cue: CueSweep | None = None
    vary: dict[str, tuple[str, ...]] = Field(default_factory=dict)

    @property
    def is_partial(self) -> bool:
        """Whether a run may leave out steps of its suite's form."""
        return bool(self.only or self.duration_s)

    @property
    def has_rival_arms(self) -> bool:
        """Whether any setting is varied over several values."""
        return any(len(values) > 1 for values in self.vary.values())

    @property
    def variant(self) -> str:
        """A name such as quick+live. Variants play other things, so each has a baseline."""
        chosen = {
            "quick": self.quick,
            "held-out": self.held_out,
            "sweep": self.sweep_snr_db,
            "live": self.live,
            "own-corpus": self.positives or self.negatives,
            "barge-in-map": self.sweep_cue,
            "experiment": self.vary,
        }
        return "+".join(name for name, on in chosen.items() if on)
