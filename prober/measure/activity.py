"""What sounds in a recording besides our own loudspeakers, and which of it is speech."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, signal

from prober.audio import levels
from prober.audio.sound import RATE_HZ, Array, Span
from prober.measure import silero
from prober.measure.own_sound import Separation
from prober.measure.spectra import SPEECH, power, smooth_power

VOICE_BAND = SPEECH.band(150, 7000)
BYSTANDER_MARGIN = 4.0  # in power: a bystander may bring this much more to a bin than in the rest of a take
USUAL_LEAK = 0.01  # until a loud sound of ours shows better
_QUIETEST_DBFS = -100.0  # stands in for the floor of a line that has none
_MASK_MARGIN = 2.5  # a bin is kept in the measure that it exceeds this multiple of the expected noise
_MASK_FLOOR = 0.05
_GATE_OVER_NOISE = 3.0  # in power: neither steady noise nor what subtraction leaves gets over it
_LEAST_LEAK = 10 ** (-35 / 10)  # a path that was steady during the prompt will not stay so
_DISTORTION = 10 ** (-27 / 10)  # of a small loudspeaker at a prompt's loudest; it falls with the level
_LEAST_OVER_OWN = 10 ** (-22 / 10)  # a sound that never gets over this share of ours may be our distortion
_BRIDGE_S = 0.25  # shorter silences are part of a word or phrase
_MIN_SOUND_S = 0.03
_MIN_SPEECH_S = 0.12  # the shortest word
_SILERO_PEAK = 0.2  # the RMS of the loudest moment, as Silero gets it
_SILERO_SURE = 0.6
_SILERO_MAYBE = 0.15
_SILERO_PIECE_S = 3.0
_SILERO_RUN_UP_S = 0.2
_SPEECH_SLACK_S = 0.15  # Silero is this late at most in noticing anything of speech
_DECAY_S = 0.7  # after its last sure window, a sound may ring on this long and still be that speech
_CONTINUES_WITHIN_S = 2.0


@dataclass(frozen=True)
class Backdrop:
    """What is in the rest of a recording while the subject is silent."""

    leak: Array | float = 0.0  # in each bin, the share of our own sound's power that subtraction leaves
    loudest_own: float = np.inf  # the power of our own sound at its loudest
    bystander_dbfs: float | None = None  # speech up to this level is somebody else's


@dataclass(frozen=True)
class Utterance:
    span: Span  # good to about 0.1 s, and with the room's decay
    peak_dbfs: float
    sure: bool = True  # that it is speech; a very reverberant voice and some music leave doubt


@dataclass(frozen=True)
class Activity:
    rest: Array
    clean: Array  # the rest of the recording, with noise and leftovers masked
    powers: Array  # of the rest, unmasked, in `SPEECH` frames
    noise: Array  # the part of `powers` that is expected without the subject
    bystander: Array  # in each bin, the most that other people bring; zero without them
    gate: Array  # in each frame, the power under which a sound cannot be noticed
    sounds: list[Span]
    utterances: list[Utterance]


def floor_spectrum(powers: Array) -> Array:
    """The steady noise in `SPEECH` frames, from the quietest moments of each band."""
    # For Gaussian noise, this quantile of this average lies 2 dB under the mean.
    quietest = np.quantile(smooth_power(powers, 15, 5)[::4], 0.1, axis=0) * levels.power_of(2.0)
    return np.asarray(np.maximum(quietest, levels.power_of(_QUIETEST_DBFS) / powers.shape[1]))


def _own_powers(samples: Array) -> Array:
    own = power(SPEECH.forward(samples))
    # Distortion and a wandering path leave their traces beside the frequencies and moments that caused them.
    return np.asarray(smooth_power(own, 5, 5) + 0.01 * own.mean(axis=1, keepdims=True))


def learn_backdrop(separation: Separation, span: Span, bystander_dbfs: float | None) -> Backdrop:
    """Learn from `span`, where we play and the subject is mostly silent, how well subtraction works."""
    frames = span.indices(SPEECH.per_s)
    powers = power(SPEECH.forward(separation.rest))
    own, floor = _own_powers(separation.own)[frames], floor_spectrum(powers)
    if own.sum(axis=1).max(initial=0) < floor.sum():  # nothing to learn from
        return Backdrop(USUAL_LEAK, bystander_dbfs=bystander_dbfs)
    rest = smooth_power(powers, 5, 5)[frames]
    leak = np.zeros(len(floor))
    for low, high in zip(edges := [0, 10, 20, 40, 80, 160], [*edges[1:], len(floor)], strict=True):
        band = slice(low, high)
        loud = own[:, band] >= np.quantile(own[:, band], 0.8)
        ratios = np.maximum(rest[:, band] - floor[band], 0)[loud] / own[:, band][loud]
        leak[band] = 2 * np.quantile(ratios, 0.4)
    return Backdrop(np.clip(leak, _LEAST_LEAK, 1).astype(np.float32), own.sum(axis=1).max(), bystander_dbfs)


def _probabilities(samples: Array, span: Span, peak: float) -> Array:
    """Silero's opinion of `span`, for each `SPEECH` frame.

    Its state drifts over minutes of noise until it misses speech, so it starts afresh for every sound.
    """
    opinions = []
    n_run_up = round(_SILERO_RUN_UP_S * RATE_HZ / silero.WINDOW) * silero.WINDOW
    n_piece = round(_SILERO_PIECE_S * RATE_HZ / silero.WINDOW) * silero.WINDOW
    wanted = span.indices()
    for start in range(wanted.start, wanted.stop, n_piece):
        piece = samples[max(start - n_run_up, 0) : min(start + n_piece, wanted.stop)] * (_SILERO_PEAK / np.sqrt(peak))
        piece = np.pad(piece, (max(n_run_up - start, 0), 0))
        opinions.append(silero.speech_probability(piece)[n_run_up // silero.WINDOW :][: n_piece // silero.WINDOW])
    return np.repeat(np.concatenate(opinions), silero.WINDOW // SPEECH.hop)


def _speech_in(sound: Span, samples: Array, level: Array, before: Utterance | None) -> list[Utterance]:
    """The parts of one unbroken sound that are speech."""
    peak = float(level[sound.indices(SPEECH.per_s)].max())
    heard = Span(sound.start_s, sound.end_s + _SPEECH_SLACK_S)
    probability = _probabilities(samples, heard, peak)
    n_sure = _MIN_SPEECH_S * SPEECH.per_s * 0.75

    def utterance(span: Span, sure: bool = True) -> Utterance:
        return Utterance(span, levels.power_db(level[span.indices(SPEECH.per_s)].max(initial=0)), sure)

    if sound.duration_s < _MIN_SPEECH_S or np.count_nonzero(probability > _SILERO_SURE) < n_sure:
        if sound.duration_s >= _DECAY_S and np.mean(probability > _SILERO_SURE / 2) > 1 / 3:
            return [utterance(sound, sure=False)]
        # Half a syllable, as a Stop leaves behind, is speech only to one who has heard what came before.
        if not (before and sound.start_s - before.span.end_s < _CONTINUES_WITHIN_S and sound.duration_s < _DECAY_S):
            return []
        context = Span(max(before.span.start_s, before.span.end_s - 0.5), heard.end_s)
        probability = _probabilities(samples, context, max(peak, levels.power_of(before.peak_dbfs)))
        return [utterance(sound)] if probability[-round(heard.duration_s * SPEECH.per_s) :].max() > _SILERO_SURE else []

    found = []
    for start, stop in levels.runs(probability > _SILERO_MAYBE, round(_DECAY_S * SPEECH.per_s)):
        if np.count_nonzero(probability[start:stop] > _SILERO_SURE) >= n_sure / 2:
            span = Span(start / SPEECH.per_s, stop / SPEECH.per_s).shifted(sound.start_s)
            begins = span.start_s - sound.start_s <= _SPEECH_SLACK_S
            ends = sound.end_s - span.end_s <= _DECAY_S
            found.append(
                Span(
                    sound.start_s if begins else _dip_s(level, span.start_s),
                    sound.end_s if ends else span.end_s,
                )
            )
    return [utterance(span) for span in found if span.duration_s > 0]


def _dip_s(level: Array, speech_s: float) -> float:
    """Where a chime or a noise gives way to the speech that Silero noticed at `speech_s`."""
    frames = Span(speech_s - _SPEECH_SLACK_S, speech_s + 0.05).indices(SPEECH.per_s)
    return int(frames.start + level[frames].argmin()) / SPEECH.per_s


def find_activity(rest: Array, own: Array, backdrop: Backdrop, from_s: float) -> Activity:
    """`rest` is what remains after subtracting `own`. Nothing before `from_s` is reported."""
    spectra = SPEECH.forward(rest)
    powers = power(spectra)
    smoothed = smooth_power(powers, 3, 3)
    own_powers = _own_powers(own)
    own_level = own_powers.sum(axis=1)
    drive = np.minimum(own_level / backdrop.loudest_own, 1)[:, None]
    noise = floor_spectrum(powers).astype(np.float32) + backdrop.leak * own_powers
    noise += _DISTORTION * drive * smooth_power(own_powers, 1, 31)
    mask = np.clip(1 - _MASK_MARGIN * noise / smoothed, _MASK_FLOOR, 1)
    mask[:, SPEECH.band(0, 50)] = 0
    clean = SPEECH.inverse(spectra * mask, len(rest))

    level = (powers * mask**2)[:, VOICE_BAND].sum(axis=1)
    gate = _GATE_OVER_NOISE * noise[:, VOICE_BAND].sum(axis=1)
    bystander, samples = np.zeros(powers.shape[1]), rest
    if backdrop.bystander_dbfs is not None:
        limit = levels.power_of(backdrop.bystander_dbfs)
        gate = np.maximum(gate, limit)
        apart = ndimage.maximum_filter1d(level, round(SPEECH.per_s)) < gate
        bystander = smooth_power(powers, 3, 9)[apart].max(axis=0, initial=0)
        # A bystander would lend a voice to every knock, so Silero hears them buried in noise.
        hiss = signal.lfilter([0.5], [1, -0.85], np.random.default_rng(0).standard_normal(len(rest)))
        samples = rest + hiss * np.sqrt(limit / 8)
    level[: round(from_s * SPEECH.per_s)] = 0
    nearby_peak = ndimage.maximum_filter1d(level, round(2 * SPEECH.per_s))
    loud = level > np.maximum(gate, levels.SUPPORT_FRACTION**2 * nearby_peak)
    clear = loud & (level > _LEAST_OVER_OWN * own_level)

    sounds: list[Span] = []
    utterances: list[Utterance] = []
    for start, stop in levels.runs(loud, round(_BRIDGE_S * SPEECH.per_s)):
        if np.count_nonzero(clear[start:stop]) >= _MIN_SOUND_S * SPEECH.per_s:
            sounds.append(Span(start / SPEECH.per_s, stop / SPEECH.per_s))
            utterances += _speech_in(sounds[-1], samples, level, utterances[-1] if utterances else None)
    return Activity(rest, clean, powers, noise, bystander, gate, sounds, utterances)
