"""Finds and times replies in any two recordings, of what was played and what was heard, with no calibration."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, signal, stats

from prober.audio import levels
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Array, Sound, Span
from prober.errors import RigError
from prober.measure import faults, impulse_response
from prober.measure.activity import InterferenceModel, Spectrogram, find_activity
from prober.measure.clock import MAX_DRIFT_PPM, Clock, DelayTrack, align
from prober.measure.convolution import LEAD, through
from prober.measure.delay import MAX_DELAY_S, MIN_SCORE, SURE_SCORE, estimate_delay, padded_window, whiten
from prober.measure.echo_cancel import cancel_echo, echo_removed_db
from prober.measure.echo_fit import EchoModel, model_of
from prober.measure.replies import SubjectSpeech, time_speech
from prober.measure.reverb_model import ReverbModel
from prober.outcomes import Reason

_LAGS = Span(-MAX_DELAY_S - 1, MAX_DELAY_S + 1)  # the files may start this far apart, and the device adds its delay
_SHORTEST_S = 1.0
_PIECE_S = 2.0
_SAME_LAG_S, _USUAL_DRIFT = 0.002, 3e-4  # chance puts one peak in 2,000 this near to another
_MAX_PIECES = 30
_FIRST_FIT_S = 60.0  # of played sound, for the first estimate of the path
_N_TAPS = 8192  # half a second, after which an ordinary room is under what real gear lets us cancel
_DECAY_S = 0.5  # either file may begin in mid-sound, and what was played before it rings on for this long
_SILENT_DBFS = -100.0


@dataclass(frozen=True)
class PairObservation:
    """The speech's times are on the played file's time line, from the moment at which the heard file begins."""

    speech: SubjectSpeech
    track: DelayTrack  # from there into the heard file
    delay_s: float  # of the played file's beginning in the heard file
    echo_removed_db: float | None


def _rough_clock(played: Array, heard: Array) -> Clock:
    """The line through the delays of single pieces that most of them agree on (Theil and Sen)."""
    white_played, white_heard = whiten(played), whiten(heard)
    pieces = [Span(at_s, at_s + _PIECE_S) for at_s in np.arange(0, len(played) / RATE_HZ, _PIECE_S / 2).tolist()]
    loudest = np.abs(played).max()
    pieces = [piece for piece in pieces if np.abs(played[piece.indices()]).max(initial=0) > 0.03 * loudest]
    estimates = [estimate_delay(white_played, white_heard, piece, _LAGS) for piece in pieces[:_MAX_PIECES]]
    peaks = np.array([(one.time_s, one.lag_s, one.score) for one in estimates]).reshape(-1, 3)
    apart_s = np.abs(peaks[:, None, :2] - peaks[None, :, :2])
    # A peak that is too weak to count alone still confirms another at the same lag.
    agree = (apart_s[..., 1] < _SAME_LAG_S + _USUAL_DRIFT * apart_s[..., 0]) & (peaks[:, 2:] >= MIN_SCORE)
    times_s, lags_s, scores = peaks[agree[(agree @ peaks[:, 2]).argmax()]].T if agree.any() else np.zeros((3, 1))
    # Pieces that overlap share their stray peaks, so those do not confirm each other.
    if scores.max() < SURE_SCORE and np.ptp(times_s) < _PIECE_S:
        raise RigError(Reason.LOUDSPEAKER_UNHEARD, "What was played is not in the heard file.")
    slope = float(stats.theilslopes(lags_s, times_s).slope) if np.ptp(times_s) > _PIECE_S else 0.0
    slope *= abs(slope) * 1e6 < MAX_DRIFT_PPM
    return Clock(float(np.median(lags_s - slope * times_s)), slope * 1e6)


def _first_response(played: Array, heard: Array) -> Array:
    """The cross spectrum over the played spectrum (Welch's method), of aligned 16 kHz signals."""
    start = int(np.argmax(levels.support(played)))
    played, heard = (padded_window(x, start - _N_TAPS, round(_FIRST_FIT_S * RATE_HZ)) for x in (played, heard))
    own = signal.welch(played, nperseg=2 * _N_TAPS)[1]
    cross = signal.csd(played, heard, nperseg=2 * _N_TAPS)[1]
    taps = np.roll(fft.irfft(cross / (own + 1e-4 * own.mean())), LEAD)
    return impulse_response.denoise(taps[: _N_TAPS * 5 // 4])[:_N_TAPS]


def _first_model(played: dict[int, Array], heard: Array) -> EchoModel:
    """Each channel is fitted to what the ones before it leave."""
    responses = {}
    for channel, samples in played.items():
        responses[channel] = _first_response(samples, heard)
        heard = heard - padded_window(through(responses[channel], samples), 0, len(heard))
    return model_of(responses)


def _is_silent(samples: Array) -> bool:
    return levels.amplitude_db(float(samples.std())) < _SILENT_DBFS


def _check_not_empty(sound: Sound, name: str, reason: Reason) -> None:
    if sound.duration_s < _SHORTEST_S:
        raise RigError(reason, f"The {name} file is shorter than {_SHORTEST_S:g} s.")
    if all(map(_is_silent, np.atleast_2d(sound.samples.T))):
        raise RigError(reason, f"The {name} file is silent.")


def observe_pair(played_sound: Sound, heard_sound: Sound, quiet_s: float) -> PairObservation:
    """At any rates: (frames, loudspeakers) as played, and one channel as heard. Raises `RigError` if it cannot."""
    _check_not_empty(played_sound, "played", Reason.LOUDSPEAKER_UNHEARD)
    _check_not_empty(heard_sound, "heard", Reason.MICROPHONE_DEAD)
    faults.check_heavy_clipping(heard_sound)
    distinct = {column.tobytes(): column for column in played_sound.at(RATE_HZ).T if not _is_silent(column)}
    channels = [column - column.mean() for column in distinct.values()]
    heard = heard_sound.at(RATE_HZ) - heard_sound.samples.mean()
    rough = _rough_clock(max(channels, key=np.std), heard)

    # Cut or pad what was played, so that it covers just the heard file.
    n_earlier = round(-rough.delay_s * RATE_HZ)
    played = {index: padded_window(x, n_earlier, len(heard) + RATE_HZ) for index, x in enumerate(channels)}
    clock = Clock(rough.heard_s(n_earlier / RATE_HZ), rough.drift_ppm)
    microphone = heard_sound.at(DEVICE_RATE_HZ) - heard_sound.samples.mean()
    cancelled = cancel_echo(played, microphone, _first_model(played, align(microphone, clock)), clock)
    faults.check_clock(cancelled.track, glitched=False)

    spectrogram = Spectrogram(cancelled.residual, cancelled.echo, cancelled.track.jumps)
    interference = spectrogram.learn(InterferenceModel(), Span(0, cancelled.duration_s))
    activity = find_activity(spectrogram, interference, max(-n_earlier / RATE_HZ, 0) + _DECAY_S)
    path = ReverbModel.of(impulse_response.denoise(cancelled.model[0].path.response))
    speech = [utterance for utterance in activity.utterances if utterance.sure]
    return PairObservation(
        speech=time_speech(activity, speech, quiet_s, path, 0.0),
        track=cancelled.track,
        delay_s=cancelled.track.heard_s(-n_earlier / RATE_HZ),
        echo_removed_db=echo_removed_db(cancelled, activity.sounds),
    )
