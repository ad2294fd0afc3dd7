"""Finds the prober's own sound in a recording, and cancels it."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import signal

from prober.audio import levels
from prober.audio.duplex import Recording
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Array, Span, resample
from prober.measure import delay
from prober.measure.calibration import Calibration
from prober.measure.clock import Clock, DelayTrack, align
from prober.measure.convolution import LEAD, through
from prober.measure.delay import MAX_DELAY_S, DelayEstimate, estimate_delay, whiten
from prober.measure.echo_delay import track_echo
from prober.measure.echo_fit import EchoFit, EchoModel, model_of
from prober.measure.spectra import TightStft, power, smooth, smooth_power

MAX_ROUNDS = 3  # of fitting, for a figure. A path that was exchanged needs this many.
NOTED_PATH_CHANGE_DB = -10.0  # about what one kelvin does; less than this is not worth a word
_AROUND_S = 0.25  # covers the lags against which a presence is scored
_CHUNK_S = 20.0  # longer recordings are fitted in parts, so that the path may change and memory stays small
_REMOVED_WINDOW_S, _REMOVED_RANGE_DB = 0.1, 20.0  # our sound counts as loud within this of its loudest syllable
_RIM_S = 0.5  # around another sound lie its soft start and its decay
_LOW_CUT = signal.butter(4, 150, "highpass", fs=RATE_HZ, output="sos")  # below lie hum and rumble
_SWAY_STFT = TightStft(1024, 512)
# People and air move, so the path sways around its estimate: by about -25 dB, within a second.
_SWAY_VARIANCE = 10 ** (-25 / 10)
_SWAY_FRAMES = 21


@dataclass(frozen=True)
class EchoCancelResult:
    """A recording on the played signal's time line, taken apart. Signals are 16 kHz samples of one length."""

    heard: Array
    echo: Array  # the estimate of our own sound in it
    residual: Array  # the subject, the room's noise, and the residual echo
    played: dict[int, Array]  # by output channel, of those that played
    echoes: dict[int, Array]
    track: DelayTrack
    model: EchoModel  # as this recording leaves it

    @property
    def duration_s(self) -> float:
        return len(self.heard) / RATE_HZ

    @cached_property
    def linear_echo(self) -> Array:
        """What the loudspeakers would have brought to the microphone, had they swallowed nothing."""
        return _predict(self.played, self.model) if self.played else self.echo

    def presence(self, span: Span) -> float:
        """How clearly our sound in `span` was heard, in standard deviations."""
        if span.start_s + 0.1 > self.duration_s:
            return 0.0
        around = Span(span.start_s - _AROUND_S, span.end_s + _AROUND_S).indices()
        known, heard = whiten(self.linear_echo[around]), whiten(self.heard[around])
        return delay.score_in_place(known, heard, span.shifted(-around.start / RATE_HZ))


def _predict(played: dict[int, Array], model: EchoModel) -> Array:
    return np.asarray(np.sum([through(model[channel].path.response, x) for channel, x in played.items()], axis=0))


def _follow_sway(residual: Array, echo: Array) -> Array:
    """The residual, less what a slowly changing gain and phase in each bin of the echo explain (Wiener's solution)."""
    left, known = _SWAY_STFT.forward(residual), _SWAY_STFT.forward(echo)
    weights = 1 / smooth_power(power(left), 3, 5)
    match = smooth(smooth(weights * left * known.conj(), _SWAY_FRAMES, 3), _SWAY_FRAMES // 2, 1)
    energy = smooth(smooth(weights * power(known), _SWAY_FRAMES, 3), _SWAY_FRAMES // 2, 1)
    n_independent = _SWAY_FRAMES * _SWAY_STFT.hop / _SWAY_STFT.size * 3
    left -= known * match / (np.maximum(energy, 0) + 1 / (_SWAY_VARIANCE * n_independent))
    return _SWAY_STFT.inverse(left, len(residual))


def _fit(
    heard: Array, played: dict[int, Array], model: EchoModel, floor_dbfs: float, n_rounds: int
) -> tuple[dict[int, Array], EchoModel, bool]:
    """Each loudspeaker's echo, the model afterwards, and whether the model was far off."""
    echoes, was_far_off = {channel: np.zeros_like(heard) for channel in played}, False
    n_context = max(len(known.path.response) for known in model.values())
    edges = np.linspace(0, len(heard), 2 + int(len(heard) / RATE_HZ / _CHUNK_S)).astype(int).tolist()
    for start, stop in itertools.pairwise(edges):
        chunk = slice(max(start - n_context, 0), min(stop + 2 * LEAD, len(heard)))
        if playing := {channel: samples[chunk] for channel, samples in played.items() if samples[chunk].any()}:
            fit = EchoFit(heard[chunk], playing, model, floor_dbfs).adapt(n_rounds)
            model, was_far_off = model | fit.model, was_far_off or fit.was_far_off
            for channel, echo in fit.echoes.items():
                echoes[channel][start:stop] = echo[start - chunk.start : stop - chunk.start]
    return echoes, model, was_far_off


def cancel_echo(
    played: dict[int, Array],
    microphone: Array,
    model: EchoModel,
    expected: Clock,
    markers: tuple[Span, ...] = (),
    n_rounds: int = MAX_ROUNDS,
    floor_dbfs: float = 0.0,
) -> EchoCancelResult:
    """`played` is 16 kHz samples by output channel, and `microphone` is at 48 kHz.

    `expected` need only be right to 0.3 s, and `model` may be out of date: both are fitted to the recording.
    The room's floor is taken from the recording's pauses, or is `floor_dbfs` if that is lower.
    """
    if not played:
        heard = align(microphone, expected)
        return EchoCancelResult(heard, np.zeros_like(heard), heard, {}, {}, DelayTrack(expected), model)
    echo, n_played = _predict(played, model), min(map(len, played.values()))
    for _ in range(2 if n_rounds > 1 else 1):
        track = track_echo(microphone, echo, expected, markers)
        heard = align(microphone, track)[:n_played]
        kept = {channel: samples[: len(heard)] for channel, samples in played.items()}
        echoes, model, was_far_off = _fit(heard, kept, model, floor_dbfs, n_rounds)
        echo = np.sum(list(echoes.values()), axis=0)
        if not was_far_off:  # else the delay was estimated with a wrong path
            break
    return EchoCancelResult(heard, echo, _follow_sway(heard - echo, echo), kept, echoes, track, model)


def echo_removed_db(cancelled: EchoCancelResult, other_sounds: list[Span]) -> float | None:
    """The echo return loss enhancement: the recording's power over the residual's, where only we were loud.

    The room's floor is in both, so it limits the figure. None if we never played alone.
    """
    echo = levels.moving_power(cancelled.echo, _REMOVED_WINDOW_S)
    heard, left = (
        levels.moving_power(signal.sosfilt(_LOW_CUT, x), _REMOVED_WINDOW_S)
        for x in (cancelled.heard, cancelled.residual)
    )
    alone = echo > max(echo.max(initial=0) / levels.power_of(_REMOVED_RANGE_DB), 4 * left.min(initial=np.inf))
    for span in other_sounds:
        alone[Span(span.start_s - _RIM_S, span.end_s + _RIM_S).indices()] = False
    return levels.power_db(heard[alone].sum() / left[alone].sum()) if alone.any() else None


class EchoCanceller:
    """For the recordings of one rig. It starts from the calibrated responses, and keeps what it is told to."""

    def __init__(self, calibration: Calibration) -> None:
        self._calibrated, self._microphone = calibration.responses, calibration.wiring.microphone
        self._model, self._floor_dbfs = model_of(calibration.responses), calibration.floor_dbfs

    def _played(self, recording: Recording) -> dict[int, Array]:
        columns = {channel: recording.played[:, channel] for channel in self._calibrated}
        return {channel: resample(x, DEVICE_RATE_HZ, RATE_HZ) for channel, x in columns.items() if x.any()}

    def find(self, recording: Recording, span: Span) -> DelayEstimate:
        """Search for what was played in `span` at any delay. The lag is the delay at that moment."""
        heard = resample(recording.heard[:, self._microphone], DEVICE_RATE_HZ, RATE_HZ)
        echo = _predict(self._played(recording), self._model)
        return estimate_delay(whiten(echo), whiten(heard), span, Span(0, MAX_DELAY_S), signed=True)

    def cancel(
        self, recording: Recording, expected: Clock, markers: tuple[Span, ...] = (), n_rounds: int = MAX_ROUNDS
    ) -> EchoCancelResult:
        microphone = recording.heard[:, self._microphone]
        return cancel_echo(
            self._played(recording), microphone, self._model, expected, markers, n_rounds, self._floor_dbfs
        )

    def keep(self, cancelled: EchoCancelResult) -> None:
        """Start the next recording from what this one taught. Not for one in which the rig was broken."""
        self._model = cancelled.model

    def gains_db(self, cancelled: EchoCancelResult, span: Span) -> dict[int, float]:
        """How much louder than calibrated each loudspeaker arrived, of those that played in `span`."""
        gains_db = {}
        for channel, played in cancelled.played.items():
            if played[span.indices()].any():
                now, then = cancelled.echoes[channel], through(self._calibrated[channel], played)
                gains_db[channel] = levels.rms_dbfs(now[span.indices()]) - levels.rms_dbfs(then[span.indices()])
        return gains_db

    def path_change_db(self, cancelled: EchoCancelResult, channel: int) -> float | None:
        """The part of a loudspeaker's echo that its calibrated response does not explain at any gain."""
        if channel not in cancelled.played:
            return None
        played = cancelled.played[channel]
        now, then = (through(x, played) for x in (cancelled.model[channel].path.response, self._calibrated[channel]))
        return levels.power_db(max(1 - float(now @ then) ** 2 / (float(now @ now) * float(then @ then)), 1e-6))
