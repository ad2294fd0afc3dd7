"""Finds the prober's own sound in a recording and subtracts it."""

from dataclasses import dataclass

import numpy as np

from prober.audio.duplex import Recording
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Array, Span, resample
from prober.measure import clock as clocks
from prober.measure.calibration import Calibration
from prober.measure.clock import Clock, Fit, Sighting
from prober.measure.response import through
from prober.measure.spectra import Frames, power, smooth, smooth_power

# A recording must begin this long before what is to be measured: earlier sound is still decaying.
CONTEXT_S = 1.0
_PIECE_S = 1.0
_SEARCH = Span(-0.3, 0.3)
_PATH = Frames(1024, 256)
# People and air move, so the true path strays from the calibrated one: by about -25 dB, within a second.
_PATH_VARIANCE = 10 ** (-25 / 10)
_PATH_FRAMES = 41
_GAIN_SCATTER = 1.0  # a weak pull towards the calibrated gain, for a loudspeaker that hardly played


@dataclass(frozen=True)
class Separation:
    """A recording on the played signal's time line, taken apart."""

    heard: Array
    own: Array  # our sound as the calibration predicts it, scaled by `gains`
    rest: Array  # the subject, the room, and what subtraction left
    gains: dict[int, float]  # by output channel, against the calibration
    fit: Fit
    white_own: Array
    white_heard: Array

    @property
    def duration_s(self) -> float:
        return len(self.heard) / RATE_HZ

    def presence(self, span: Span) -> float:
        """How clearly our sound in `span` was heard, in standard deviations."""
        if span.start_s + 0.1 > self.duration_s:
            return 0.0
        return clocks.score_in_place(self.white_own, self.white_heard, span)


def predict(recording: Recording, calibration: Calibration) -> dict[int, Array]:
    """What each loudspeaker that played should have brought to the microphone."""
    return {
        channel: through(response, resample(recording.played[:, channel], DEVICE_RATE_HZ, RATE_HZ))
        for channel, response in calibration.responses.items()
        if recording.played[:, channel].any()
    }


def find(recording: Recording, calibration: Calibration, span: Span) -> Sighting:
    """Search for what was played in `span` at any delay. The lag is the delay at that moment."""
    own = np.sum(list(predict(recording, calibration).values()), axis=0)
    heard = resample(recording.heard[:, calibration.wiring.microphone], DEVICE_RATE_HZ, RATE_HZ)
    return clocks.sight(clocks.whiten(own), clocks.whiten(heard), span, Span(0, clocks.MAX_DELAY_S))


def _sightings(own: Array, white_own: Array, white_heard: Array, also: tuple[Span, ...]) -> list[Sighting]:
    starts_s = np.arange(CONTEXT_S, len(white_heard) / RATE_HZ - _PIECE_S / 2, _PIECE_S)
    spans = sorted([*also, *(Span(s, s + _PIECE_S) for s in starts_s)], key=lambda span: span.start_s)
    loudest = np.abs(own).max()
    playing = [span for span in spans if np.abs(own[span.indices()]).max(initial=0) > 1e-3 * loudest]
    return [clocks.sight(white_own, white_heard, span, _SEARCH) for span in playing]


def _subtract(heard: Array, parts: dict[int, Array]) -> tuple[Array, dict[int, float]]:
    """Fit one gain for each loudspeaker, then follow the path as it wanders, frequency by frequency.

    Both fits are least squares, weighted by what else sounds at each moment and frequency, so that a
    talking subject steers neither.
    """
    recorded = _PATH.forward(heard)
    columns = np.stack([_PATH.forward(part) for part in parts.values()])
    gains = np.ones(len(columns), np.float32)
    rest = recorded - columns.sum(axis=0)
    for _ in range(2):
        weighted = (columns / smooth_power(power(rest), 5, 5)).reshape(len(columns), -1).conj()
        normal = (weighted @ columns.reshape(len(columns), -1).T).real + np.eye(len(columns)) / _GAIN_SCATTER
        gains += np.linalg.solve(normal, (weighted @ rest.ravel()).real + (1 - gains) / _GAIN_SCATTER)
        own = np.einsum("c,cij->ij", gains, columns)
        rest = recorded - own
    weights = 1 / smooth_power(power(rest), 5, 5)
    match = smooth(smooth(weights * rest * own.conj(), _PATH_FRAMES, 3), _PATH_FRAMES // 2, 1)
    energy = smooth(smooth(weights * power(own), _PATH_FRAMES, 3), _PATH_FRAMES // 2, 1)
    n_independent = _PATH_FRAMES * _PATH.hop / _PATH.size * 3
    rest -= own * match / (np.maximum(energy, 0) + 1 / (_PATH_VARIANCE * n_independent))
    return _PATH.inverse(rest, len(heard)), dict(zip(parts, gains.tolist(), strict=True))


def separate(
    recording: Recording, calibration: Calibration, expected: Clock, markers: tuple[Span, ...] = ()
) -> Separation:
    """`expected` need only be right to 0.3 s: the clock is fitted to all of our sound that can be found."""
    microphone = recording.heard[:, calibration.wiring.microphone]
    heard = clocks.retime(microphone, expected)
    parts = predict(recording, calibration)
    if not parts:
        silence = np.zeros_like(heard)
        return Separation(heard, silence, heard, {}, Fit(expected, 0.0), silence, silence)
    own = np.sum(list(parts.values()), axis=0)
    white_own = clocks.whiten(own)
    fit = clocks.fit(expected, _sightings(own, white_own, clocks.whiten(heard), markers))
    heard = clocks.retime(microphone, fit.clock)[: len(own)]
    parts = {channel: part[: len(heard)] for channel, part in parts.items()}
    rest, gains = _subtract(heard, parts)
    own = np.sum([gains[channel] * part for channel, part in parts.items()], axis=0)
    return Separation(heard, own, rest, gains, fit, white_own, clocks.whiten(heard))
