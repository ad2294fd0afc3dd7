"""The picture of one step: where prompt, background, reply and cue lie in time. Places are percent of its width."""

import math
from dataclasses import dataclass

import numpy as np

from prober.audio import levels
from prober.audio.sound import RATE_HZ, Array, Span
from prober.results.excerpt import shown_span
from prober.results.step_result import StepResult

_NOT_THE_REPLY = ("earcon", "sound", "backchannel", "acknowledgement", "unasked", "other")
_COLUMNS = 360
_RANGE_DB = 40.0
_LEAST_TOP_DB = 30.0  # over the floor, so that an empty room is drawn flat
_TICKS_S = (1, 2, 5, 10, 20, 30, 60, 120)


@dataclass(frozen=True)
class Box:
    left: float
    width: float


@dataclass(frozen=True)
class Mark:
    kind: str
    text: str
    at: float
    interval: Box  # that the figure measures


@dataclass(frozen=True)
class Picture:
    lanes: dict[str, list[Box]]
    outline: str | None  # of all that was not our own sound, as the points of a polygon 100 wide and high
    marks: list[Mark]
    ticks: list[tuple[float, str]]


def _outline(rest: Array, duration_s: float, floor_dbfs: float) -> str:
    n_wanted = round(duration_s * RATE_HZ)
    envelope = levels.moving_power(np.pad(rest[:n_wanted], (0, max(n_wanted - len(rest), 0))), levels.ENVELOPE_S)
    level_db = np.array([levels.power_db(column.max()) for column in np.array_split(envelope, _COLUMNS)])
    top_db = max(level_db.max(), floor_dbfs + _LEAST_TOP_DB)
    halves = np.interp(level_db, (max(top_db - _RANGE_DB, floor_dbfs + 4), top_db), (1, 49))
    places = np.linspace(0, 100, _COLUMNS)
    return " ".join(
        f"{x:.1f},{y:.0f}"
        for x, y in zip(np.r_[places, places[::-1]], np.r_[50 - halves, 50 + halves[::-1]], strict=True)
    )


def picture(step: StepResult, rest: Array | None, floor_dbfs: float) -> Picture | None:
    """`rest` is the shown span of the recording without our own sound."""
    if step.prompt_ms is None:
        return None
    shown = shown_span(step)

    def place(ms: float) -> float:
        return round(float(np.clip((ms / 1000 - shown.start_s) / shown.duration_s, 0, 1)) * 100, 2)

    def box(one_ms: float, other_ms: float) -> Box:
        return Box(place(min(one_ms, other_ms)), round(abs(place(other_ms) - place(one_ms)), 2))

    lanes = {
        "prompt": [box(-step.prompt_ms, 0)] if step.prompt_ms else [],
        "background": [Box(0, 100)] if step.background else [],
        "reply": [box(part.start_ms, part.end_ms) for part in step.parts],
        "other": [box(event.start_ms, event.end_ms) for event in step.events if event.kind in _NOT_THE_REPLY],
        "cue": [box(step.cue.start_ms, step.cue.end_ms)] if step.cue else [],
    }
    marks = []
    first = ("onset", step.onset_ms) if step.answer_ms in (None, step.onset_ms) else ("answer", step.answer_ms)
    for name, ms in (first, ("late", step.late_reply_ms), ("effect", step.effect_ms)):
        if ms is not None:
            text = f"{name} {ms / 1000:.0f} s" if name == "effect" else f"{name} {ms:.0f} ms"
            marks.append(
                Mark("stop" if name == "effect" else "onset", text, place(ms), box(0, 0 if name == "effect" else ms))
            )
    if step.cue and step.cancel_ms is not None:
        end_ms, text = step.cue.end_ms + step.cancel_ms, "silent" if step.cancel_is_bound else "stopped"
        marks.append(Mark("stop", f"{text} {step.cancel_ms:.0f} ms", place(end_ms), box(step.cue.end_ms, end_ms)))
    return Picture(
        {name: boxes for name, boxes in lanes.items() if boxes or name == "reply"},
        None if rest is None else _outline(rest, shown.duration_s, floor_dbfs),
        marks,
        [(place(1000 * time_s), f"{time_s} s") for time_s in _ticks_s(shown) if 3 < place(1000 * time_s) < 96],
    )


def _ticks_s(shown: Span) -> range:
    every_s = next((one for one in _TICKS_S if shown.duration_s / one <= 6), _TICKS_S[-1])
    return range(math.ceil(shown.start_s / every_s) * every_s, math.floor(shown.end_s) + 1, every_s)
