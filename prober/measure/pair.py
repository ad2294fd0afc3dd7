"""Finds and times replies in two recordings, of what was played and heard, with no calibration.

The recordings stand in for it: the clock is a Theil-Sen line through the delays of short pieces,
and each impulse response is the H1 estimate from Welch's averaged spectra. From there on it is
measured as a take is. It fails if the files are more than 4 s apart, or if the heard file holds
no echo of the played one. Nothing here tells the subject from another voice.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, signal, stats

from prober.audio import levels
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Array, Samples16k, Sound, Span
from prober.errors import RigError
from prober.measure import delay, faults, impulse_response
from prober.measure.activity import Spectrogram, find_activity
from prober.measure.attribution import as_the_subjects, attribute
from prober.measure.clock import MAX_DRIFT_PPM, Clock, DelayTrack, align
from prober.measure.convolution import LEAD, convolve
from prober.measure.delay import MAX_DELAY_S, DelayEstimate, padded_window
from prober.measure.echo_cancel import cancel_echo, echo_removed_db
from prober.measure.echo_fit import EchoModel, model_of
from prober.measure.replies import SubjectSpeech, time_speech
from prober.measure.reverb_model import ReverbModel
from prober.measure.sound_features import SoundFeatures
from prober.measure.speech import HasWords, find_speech
from prober.outcomes import Reason

_SHORTEST_S = 1.0  # a shorter file is refused
_SILENT_DBFS = -100.0  # a channel under this holds nothing
_DECAY_S = 0.5  # either file may begin in mid-sound, and what was played before rings on this long

# The first clock.
# The files may start `MAX_DELAY_S` apart, and the device adds its delay.
_LAGS = Span(-MAX_DELAY_S - 1, MAX_DELAY_S + 1)
_PIECE_S = 2.0  # of played sound for each delay estimate. Pieces overlap by half.
_MAX_PIECES = 30  # bounds the time spent on a long file
_LOUD_SHARE = 0.03  # of the played peak: a piece that stays under this is a pause
# Two peaks agree within this lag plus this drift. Chance puts one in 2,000 so near to another.
_SAME_LAG_S, _USUAL_DRIFT = 0.002, 3e-4

# The first impulse response.
_FIRST_FIT_S = 60.0  # of played sound; the canceller refines it on all of the file
_N_TAPS = 8192  # half a second, after which an ordinary room is under what real gear lets us cancel
_N_NOISE_TAPS = _N_TAPS // 4  # follow those, to show `denoise` the noise
_REGULARISATION = 1e-4  # of the mean played power, against dividing by bins that hold nothing


@dataclass(frozen=True)
class PairObservation:
    """Times of `speech` are on the played time line, counted from where the heard file begins."""

    speech: SubjectSpeech
    track: DelayTrack  # from that time line into the heard file
    delay_s: float  # of the played file's beginning in the heard file
    echo_removed_db: float | None


def _piece_delays(played: Samples16k, heard: Samples16k) -> list[DelayEstimate]:
    starts_s = np.arange(0, len(played) / RATE_HZ, _PIECE_S / 2).tolist()
    pieces = [Span(start_s, start_s + _PIECE_S) for start_s in starts_s]
    pause_peak = _LOUD_SHARE * np.abs(played).max()
    loud = [span for span in pieces if np.abs(played[span.indices()]).max(initial=0) > pause_peak]
    white_played, white_heard = delay.whiten(played), delay.whiten(heard)
    return [
        delay.estimate_delay(white_played, white_heard, span, _LAGS) for span in loud[:_MAX_PIECES]
    ]


def _consensus(estimates: list[DelayEstimate]) -> Array:
    """Return the agreeing estimates with the highest total score, as rows of time, lag and score.

    A peak that is too weak to count alone still confirms another at the same lag.
    """
    peaks = np.array([(one.time_s, one.lag_s, one.score) for one in estimates]).reshape(-1, 3)
    times_s, lags_s, scores = peaks.T
    allowed_s = _SAME_LAG_S + _USUAL_DRIFT * np.abs(times_s[:, None] - times_s)
    agree = (np.abs(lags_s[:, None] - lags_s) < allowed_s) & (scores[:, None] >= delay.MIN_SCORE)
    if not agree.any():
        return peaks[:0]
    return np.asarray(peaks[agree[(agree @ scores).argmax()]])


def _rough_clock(played: Samples16k, heard: Samples16k) -> Clock:
    times_s, lags_s, scores = _consensus(_piece_delays(played, heard)).T
    # Pieces that overlap share their stray peaks, so those do not confirm each other.
    if not len(scores) or (scores.max() < delay.SURE_SCORE and np.ptp(times_s) < _PIECE_S):
        raise RigError(Reason.LOUDSPEAKER_UNHEARD, "What was played is not in the heard file.")
    slope = float(stats.theilslopes(lags_s, times_s).slope) if np.ptp(times_s) > _PIECE_S else 0.0
    if abs(slope) * 1e6 >= MAX_DRIFT_PPM:
        slope = 0.0
    return Clock(float(np.median(lags_s - slope * times_s)), slope * 1e6)


def _first_response(played: Samples16k, heard: Samples16k) -> Samples16k:
    """Divide the cross spectrum of two aligned signals by the played spectrum."""
    start = int(np.argmax(levels.support(played))) - _N_TAPS
    n_samples = round(_FIRST_FIT_S * RATE_HZ)
    played = padded_window(played, start, n_samples)
    heard = padded_window(heard, start, n_samples)
    _, played_spectrum = signal.welch(played, nperseg=2 * _N_TAPS)
    _, cross_spectrum = signal.csd(played, heard, nperseg=2 * _N_TAPS)
    transfer = cross_spectrum / (played_spectrum + _REGULARISATION * played_spectrum.mean())
    response = np.roll(fft.irfft(transfer), LEAD)
    return impulse_response.denoise(response[: _N_TAPS + _N_NOISE_TAPS])[:_N_TAPS]


def _first_model(played: dict[int, Samples16k], heard: Samples16k) -> EchoModel:
    """Fit each channel to the residual that the ones before it leave."""
    responses = {}
    residual = heard
    for channel, samples in played.items():
        responses[channel] = _first_response(samples, residual)
        residual = residual - padded_window(convolve(responses[channel], samples), 0, len(heard))
    return model_of(responses)


def _is_silent(samples: Array) -> bool:
    return levels.amplitude_db(float(samples.std())) < _SILENT_DBFS


def _check_not_empty(sound: Sound, name: str, reason: Reason) -> None:
    if sound.duration_s < _SHORTEST_S:
        raise RigError(reason, f"The {name} file is shorter than {_SHORTEST_S:g} s.")
    if all(map(_is_silent, np.atleast_2d(sound.samples.T))):
        raise RigError(reason, f"The {name} file is silent.")


def _distinct_channels(sound: Sound) -> list[Samples16k]:
    """Return the channels that are neither silent nor copies of another, without their DC."""
    sounding = [column for column in sound.at(RATE_HZ).T if not _is_silent(column)]
    distinct = {column.tobytes(): column for column in sounding}
    return [column - column.mean() for column in distinct.values()]


def observe_pair(
    played_sound: Sound, heard_sound: Sound, quiet_s: float, has_words: HasWords | None = None
) -> PairObservation:
    """Cancel the played sound in the heard one, and time the speech that is left.

    Args:
        played_sound: (frames, loudspeakers), at any rate.
        heard_sound: One channel, at any rate.
        quiet_s: The silence that ends a reply.
        has_words: Is asked about sounds that may be no speech.

    Raises:
        RigError: A file is too short or silent, or the heard one clips, lacks the played sound or
            has lost samples.
    """
    _check_not_empty(played_sound, "played", Reason.LOUDSPEAKER_UNHEARD)
    _check_not_empty(heard_sound, "heard", Reason.MICROPHONE_DEAD)
    faults.check_heavy_clipping(heard_sound)
    channels = _distinct_channels(played_sound)
    heard = heard_sound.at(RATE_HZ) - heard_sound.samples.mean()
    rough = _rough_clock(max(channels, key=np.std), heard)

    # Cut or pad what was played, so that it covers just the heard file, and a second to spare.
    n_cut = round(-rough.delay_s * RATE_HZ)
    played_start_s = -n_cut / RATE_HZ
    played = {
        index: padded_window(samples, n_cut, len(heard) + RATE_HZ)
        for index, samples in enumerate(channels)
    }
    clock = Clock(rough.heard_s(n_cut / RATE_HZ), rough.drift_ppm)
    microphone = heard_sound.at(DEVICE_RATE_HZ) - heard_sound.samples.mean()
    model = _first_model(played, align(microphone, clock))
    cancelled = cancel_echo(played, microphone, model, clock)
    faults.check_clock(cancelled.track, glitched=False)

    spectrogram = Spectrogram(cancelled.residual, cancelled.echo, cancelled.track.jumps)
    ratios = spectrogram.learn(Span(0, cancelled.duration_s))
    activity = find_activity(spectrogram, max(played_start_s, 0) + _DECAY_S, ratios)
    attribution = as_the_subjects(attribute(SoundFeatures(activity)))
    reverb = ReverbModel.of(impulse_response.denoise(cancelled.model[0].path.response))
    speech = find_speech(attribution, has_words)
    return PairObservation(
        speech=time_speech(attribution, speech, quiet_s, reverb, 0.0),
        track=cancelled.track,
        delay_s=cancelled.track.heard_s(played_start_s),
        echo_removed_db=echo_removed_db(cancelled, activity.sounds),
    )
