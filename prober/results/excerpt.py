"""The part of a stored take that is worth hearing."""

from pathlib import Path

import numpy as np

from prober.audio import levels
from prober.audio.sound import Array, Span
from prober.config.step import Kind
from prober.measure import take as takes
from prober.measure.calibration import Calibration
from prober.measure.clock import Clock, align
from prober.outcomes import EventKind, Outcome
from prober.results.step_result import StepResult

_LISTENING_DBFS = -14.0  # of the loudest moment, as in ordinary speech at -26 dBFS
_MOST_GAIN_DB = 40.0  # so that a silent room stays quiet


def shown_span(step: StepResult) -> Span:
    """In seconds from the prompt's end."""
    spoken = [event for event in step.events if event.kind in (EventKind.ANSWER, EventKind.ACKNOWLEDGEMENT)]
    ends_ms = [part.end_ms for part in (*step.parts, *spoken)] + ([step.cue.end_ms + 1500] if step.cue else [])
    ends_ms += [step.effect_ms + 2000] if step.effect_ms else []
    # Where silence or doubt is the finding, all that was listened to is the evidence.
    whole = not ends_ms or step.kind is Kind.NO_REPLY or step.outcome in (Outcome.PARTIAL, Outcome.UNCERTAIN)
    end_ms = (step.listened_ms or 0) if whole else max(*ends_ms, 0) + 1000
    return Span(-(step.prompt_ms or 0) / 1000 - 0.7, end_ms / 1000)


def stored_take(run_folder: Path, step: StepResult) -> takes.Take | None:
    return takes.load(run_folder / step.take) if step.take and takes.has_audio(run_folder / step.take) else None


def inside(samples: Array, step: StepResult) -> Array:
    """The shown span of 16 kHz samples on the take's played time line."""
    return samples if step.prompt_end_s is None else samples[shown_span(step).shifted(step.prompt_end_s).indices()]


def for_listening(take: takes.Take, calibration: Calibration, step: StepResult) -> Array:
    """What the microphone heard, at 16 kHz and a level that is safe to play."""
    heard = inside(align(take.recording.heard[:, calibration.wiring.microphone], Clock(take.notes.delay_s, 0)), step)
    loudest_dbfs = levels.power_db(levels.moving_power(heard, levels.ENVELOPE_S).max(initial=0))
    limit = levels.amplitude_of(levels.PEAK_LIMIT_DBFS)
    return np.asarray(
        np.clip(heard * levels.amplitude_of(min(_LISTENING_DBFS - loudest_dbfs, _MOST_GAIN_DB)), -limit, limit)
    )
