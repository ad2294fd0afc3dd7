"""The usual ways to time a reply, for comparison: a voice detector on the plain microphone signal."""

from collections.abc import Callable

import numpy as np
import webrtcvad

from prober.audio import levels
from prober.audio.sound import RATE_HZ, Array, Span
from prober.measure import silero

_FRAME = 480
_MIN_SPEECH_S = 0.12
_MIN_SILENCE_S = 1.0
LOOK_AHEAD_S = 0.1  # a detector marks whole frames, so it may flag a sound this much before it begins


def _frames(samples: Array) -> Array:
    return samples[: len(samples) // _FRAME * _FRAME].reshape(-1, _FRAME)


def _normalised(samples: Array) -> Array:
    return np.asarray(samples * (0.5 / np.abs(samples).max()))


def _energy(samples: Array) -> Array:
    """10 dB over the quietest tenth."""
    powers = np.mean(_frames(samples) ** 2, axis=1)
    return np.repeat(powers > 10 * np.quantile(powers, 0.1), _FRAME)


def _webrtc(samples: Array) -> Array:
    detector, frames = webrtcvad.Vad(3), _frames((_normalised(samples) * 32767).astype("<i2"))
    return np.repeat([detector.is_speech(frame.tobytes(), RATE_HZ) for frame in frames], _FRAME)


def _silero(samples: Array) -> Array:
    return np.repeat(silero.speech_probability(_normalised(samples)) > 0.5, silero.WINDOW)


DETECTORS: dict[str, Callable[[Array], Array]] = {"energy threshold": _energy, "webrtcvad": _webrtc, "Silero": _silero}


def _stretches(mask: Array, at_least_s: float) -> list[Span]:
    spans = (Span(start / RATE_HZ, stop / RATE_HZ) for start, stop in levels.runs(mask))
    return [span for span in spans if span.duration_s >= at_least_s]


def onset_s(speech: Array, prompt_end_s: float) -> float | None:
    """The first speech that begins after the prompt, so that the prompt's own decay is not held against it."""
    return next((span.start_s for span in _stretches(speech, _MIN_SPEECH_S) if span.start_s > prompt_end_s), None)


def end_s(speech: Array, cue_end_s: float) -> float | None:
    return next((span.start_s for span in _stretches(~speech, _MIN_SILENCE_S) if span.end_s > cue_end_s + 1), None)
