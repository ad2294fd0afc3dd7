"""A reference assistant: it recognises clips by their sound, and answers and stops after known delays."""

from dataclasses import dataclass, field

import numpy as np

from prober.audio import levels
from prober.audio.sound import RATE_HZ, Array
from prober.simulate.clip_detector import ClipDetector
from prober.stimulus.fixtures import Fixture


@dataclass(frozen=True)
class Reaction:
    """What to do `after_s` after the end of `clip` has arrived."""

    clip: str
    after_s: float = 0.0
    say: Array | None = field(default=None, repr=False)  # 16 kHz; its support begins at `after_s`
    turn_down_to: float | None = None  # the gain of all that was still to be said; 0 stops it
    resume_after_s: float | None = None
    fade_s: float = 0.002  # that turning down takes, and ends at `after_s`. This is a hard cut, without a click.
    then: tuple["Reaction", ...] = ()  # further actions, timed from the same clip


@dataclass(frozen=True)
class Script:
    clips: dict[str, Fixture]
    reactions: list[Reaction]
    early_s: float = 0.4  # how long before its end a clip is recognised
    unprompted: Reaction | None = None  # counted from when the subject is given the script
    look_ahead: int = 5  # reactions to listen for, in case some clips are not played or not heard
    repeats: bool = False  # any reaction may come at any time, again and again


@dataclass(frozen=True)
class Action:
    reaction: Reaction
    at_s: float  # in the time of the subject's own output
    on_time: bool


class Subject:
    """Hears a block and gives the block to play at the same time. `round_trip_s` is its own device delay."""

    def __init__(self, script: Script, round_trip_s: float = 0.0) -> None:
        self.round_trip_s = round_trip_s
        self._to_say = np.zeros(0, np.float32)
        self._n_said = 0
        self.follow(script)

    def follow(self, script: Script) -> None:
        """From now on, in place of the script before."""
        self._detector, self._ear_from_s = ClipDetector(script.clips, script.early_s), self._n_said / RATE_HZ
        self._repeats, self._look_ahead = script.repeats, script.look_ahead
        self._to_come = list(script.reactions)
        self.actions: list[Action] = []
        if script.unprompted:
            self._act(script.unprompted, self._ear_from_s + script.unprompted.after_s)

    def respond(self, heard: Array) -> Array:
        expected = [reaction.clip for reaction in self._to_come[: None if self._repeats else self._look_ahead]]
        if recognised := self._detector.hear(heard, list(dict.fromkeys(expected))):
            clip, end_s = recognised
            n_done = expected.index(clip) + 1
            reaction, done = self._to_come[n_done - 1], self._to_come[:n_done]
            self._to_come = self._to_come[n_done:] + (done if self._repeats else [])
            for one in (reaction, *reaction.then):
                self._act(one, self._ear_from_s + end_s + one.after_s - self.round_trip_s)
        said, self._to_say = self._to_say[: len(heard)], self._to_say[len(heard) :]
        self._n_said += len(heard)
        return np.pad(said, (0, len(heard) - len(said)))

    def _add(self, samples: Array, start: int) -> None:
        self._to_say = np.pad(self._to_say, (0, max(start + len(samples) - len(self._to_say), 0)))
        self._to_say[start : start + len(samples)] += samples

    def _act(self, reaction: Reaction, due_s: float) -> None:
        n_lead = n_fade = round(reaction.fade_s * RATE_HZ)
        if reaction.say is not None:
            n_lead = round(levels.support_span(reaction.say).start_s * RATE_HZ)
        due = round(due_s * RATE_HZ) - self._n_said
        at = max(due, n_lead)
        if at > due and self._repeats:
            # Nobody reads this subject's log, and a delay that is not the known one would pass for the prober's error.
            self.actions.append(Action(reaction, due_s, on_time=False))
            return
        if reaction.turn_down_to is not None:
            rest = self._to_say[at:].copy()
            gains = np.interp(np.arange(len(self._to_say)), (at - n_fade, at), (1, reaction.turn_down_to))
            self._to_say = (self._to_say * gains).astype(np.float32)
            if reaction.resume_after_s is not None:
                self._add(rest, at + round(reaction.resume_after_s * RATE_HZ))
        if reaction.say is not None:
            self._add(reaction.say, at - n_lead)
        self.actions.append(Action(reaction, (self._n_said + at) / RATE_HZ, on_time=at == due))
