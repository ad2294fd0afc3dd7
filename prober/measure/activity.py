"""Finds the sounds in an echo-cancelled recording that are not ours, and the speech among them.

Method: a spectral-subtraction mask takes out the noise floor and the expected residual echo. A
sound is a stretch in which the masked level is over a gate, and counts only once it has stood over
the residual echo for long enough. `speech` then sorts the sounds into tones and utterances. The
rules are this project's own heuristic, and no script fits their numbers.

It misses a voice that stands less than about 10 dB over the residual echo, and any voice that is
under a bystander's gate.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage, signal

from prober.audio import levels
from prober.audio.sound import Array, PowerSpectrogram, Samples16k, Span
from prober.measure import residual_echo
from prober.measure.clock import Jump
from prober.measure.spectra import STFT_32MS, floor_spectrum, power, smooth_power
from prober.measure.speech import CONTINUES_WITHIN_S, SpeechFinder, Utterance

VOICE_BAND = STFT_32MS.band(150, 7000)

# The mask.
_SMOOTHING = (3, 3)  # the frames and bins over which a cell's power is averaged
_OVERSUBTRACTION = 2.5  # a cell is kept as far as it exceeds this multiple of the expected noise
_MASK_FLOOR = 0.05  # the least gain on a cell's amplitude
_RUMBLE_BAND = STFT_32MS.band(0, 50)  # under any voice, so it is masked wholly
# The moment of a jump of the delay is known this well, and the room still rings with the old delay.
_AROUND_A_JUMP = Span(-0.15, 0.25)

# Which frames make a sound.
_GATE_OVER_NOISE = 3.0  # in power: neither steady noise nor the usual residual echo gets over it
_PEAK_WINDOW_S = 2.0  # a frame must be within the support of the peak in this window around it
_BRIDGE_S = 0.25  # shorter silences are part of a word or phrase

# A sound is not ours once it has stood over the residual echo for long enough: 0.15 s at 10 dB, or
# 30 ms where we are silent. The worst bursts of residual echo on 14 real computers reach 0.9 dB s.
_ENOUGH_EVIDENCE_DB_S = 1.5
_MIN_EVIDENCE_DB = 3.0  # a frame with less begins no evidence
_MAX_EVIDENCE_DB = 50.0  # a frame with more counts as this
_SYLLABLE_GAP_S = 0.15  # evidence adds up over shorter gaps
_BEFORE_EVIDENCE_S = 0.1  # a sound may have begun this long before it stood out
# Less is asked of a sound that goes on from another at about its level, as half a syllable before
# a cut does.
_ENOUGH_TO_CONTINUE_DB_S = 0.3
_SIMILAR_LEVEL_RATIO = 10 ** (-15 / 10)

# A bystander.
BYSTANDER_MARGIN = 4.0  # in power: they may bring this much more to a bin than elsewhere in a take
BYSTANDER_PEAK_OVER_USUAL = 10  # in power: where they count as noise, their peak is divided by this
# A bystander's spectrum is read from the frames with nothing over the gate in this window.
_BYSTANDER_ALONE_S = 1.0
_BYSTANDER_SMOOTHING = (3, 9)  # frames and bins
# A bystander would lend a voice to every knock, so Silero hears them buried in low-pass noise.
_MASKING_FILTER = ([0.5], [1, -0.85])
_GATE_OVER_MASKING = 8  # in power, before that filter


@dataclass(frozen=True)
class InterferenceModel:
    """What is in the residual while the subject is silent, besides the room's floor."""

    residual_echo_ratios: Array = field(default_factory=residual_echo.USUAL_RATIOS.copy)
    bystander_dbfs: float | None = None  # speech up to this level is somebody else's


class Spectrogram:
    """A residual and its estimated echo in `STFT_32MS` frames.

    Args:
        residual: The recording after echo cancellation.
        echo: What was subtracted from it, of the same length. None if nothing was played.
        jumps: Where the device's delay jumped. Around these, the echo counts as not cancelled.
    """

    def __init__(
        self, residual: Samples16k, echo: Samples16k | None = None, jumps: tuple[Jump, ...] = ()
    ) -> None:
        self.residual = residual
        self.spectra = STFT_32MS.forward(residual)
        self.powers = power(self.spectra)
        self.floor = floor_spectrum(self.powers)
        self.echo_parts = np.zeros((3, *self.powers.shape), np.float32)
        if echo is not None and echo.any():
            self.echo_parts = residual_echo.echo_parts(echo)
        self.uncancelled = np.zeros((len(self.powers), 1), np.float32)  # 1 around a jump
        for jump in jumps:
            self.uncancelled[_AROUND_A_JUMP.shifted(jump.time_s).indices(STFT_32MS.per_s)] = 1

    def learn(self, before: InterferenceModel, single_talk: Span) -> InterferenceModel:
        """Returns `before` with the residual echo of this recording, if that can be learnt.

        In `single_talk`, we play and the subject is mostly silent.
        """
        ratios = residual_echo.learn_ratios(self.echo_parts, self.powers, self.floor, single_talk)
        return before if ratios is None else replace(before, residual_echo_ratios=ratios)


@dataclass(frozen=True)
class Activity:
    """The sounds in a residual, and what hides them. Frames and bins are those of `STFT_32MS`."""

    residual: Samples16k
    clean: Samples16k  # the residual, with noise and residual echo masked
    powers: PowerSpectrogram  # of the residual, unmasked
    noise: PowerSpectrogram  # the part of `powers` that is expected without the subject
    floor: Array  # (bins,): the steady part of `noise`
    bystander: Array  # (bins,): the most power that other people bring; zero without them
    gate: Array  # (frames,): the power under which a sound cannot be noticed
    sounds: list[Span]
    tones: list[Span]  # the chimes and the music among them
    utterances: list[Utterance]


def _sounds(level: Array, loud: Array, evidence_db: Array) -> list[Span]:
    """Returns the stretches of loud frames, each from where it first cannot be residual echo."""
    per_s = STFT_32MS.per_s
    syllables = [
        (start, evidence_db[start:stop].clip(0, _MAX_EVIDENCE_DB).sum() / per_s)
        for start, stop in levels.runs(
            evidence_db > _MIN_EVIDENCE_DB, round(_SYLLABLE_GAP_S * per_s)
        )
    ]
    found: list[Span] = []
    for start, stop in levels.runs(loud, round(_BRIDGE_S * per_s)):
        enough_db_s = _ENOUGH_EVIDENCE_DB_S
        if found and start / per_s - found[-1].end_s < CONTINUES_WITHIN_S:
            previous_peak = level[found[-1].indices(per_s)].max()
            if level[start:stop].max() > _SIMILAR_LEVEL_RATIO * previous_peak:
                enough_db_s = _ENOUGH_TO_CONTINUE_DB_S
        certain = [at for at, db_s in syllables if start <= at < stop and db_s >= enough_db_s]
        if certain:
            earliest = max(start, certain[0] - round(_BEFORE_EVIDENCE_S * per_s))
            first_loud = earliest + int(loud[earliest:stop].argmax())
            found.append(Span(first_loud / per_s, stop / per_s))
    return found


def _mask(powers: PowerSpectrogram, noise: PowerSpectrogram) -> Array:
    """Returns the gain on each cell's amplitude that subtracts `noise`."""
    return np.asarray(np.clip(1 - _OVERSUBTRACTION * noise / powers, _MASK_FLOOR, 1))


def _masking_noise(n_samples: int, gate_power: float) -> Samples16k:
    white = np.random.default_rng(0).standard_normal(n_samples)
    coloured = signal.lfilter(*_MASKING_FILTER, white)
    return np.asarray(coloured * np.sqrt(gate_power / _GATE_OVER_MASKING))


def find_activity(heard: Spectrogram, interference: InterferenceModel, from_s: float) -> Activity:
    """Finds the sounds, tones and utterances in a residual, from `from_s` on."""
    residual, powers = heard.residual, heard.powers
    per_s = STFT_32MS.per_s
    smoothed = smooth_power(powers, *_SMOOTHING)
    echo = heard.echo_parts[0]
    echo_left = residual_echo.expected_powers(heard.echo_parts, interference.residual_echo_ratios)
    echo_left += heard.uncancelled * echo
    noise = heard.floor + echo_left
    mask = _mask(smoothed, noise)
    mask[:, _RUMBLE_BAND] = 0
    clean = STFT_32MS.inverse(heard.spectra * mask, len(residual))

    level = (powers * mask**2)[:, VOICE_BAND].sum(axis=1)
    gate = _GATE_OVER_NOISE * noise[:, VOICE_BAND].sum(axis=1)
    # Residual echo would lend our voice to a chime beside it, so Silero does not get to hear it.
    for_silero = STFT_32MS.inverse(heard.spectra * _mask(smoothed, echo_left), len(residual))
    bystander = np.zeros(powers.shape[1])
    if interference.bystander_dbfs is not None:
        bystander_gate = levels.power_of(interference.bystander_dbfs)
        gate = np.maximum(gate, bystander_gate)
        alone = ndimage.maximum_filter1d(level, round(_BYSTANDER_ALONE_S * per_s)) < gate
        bystander = smooth_power(powers, *_BYSTANDER_SMOOTHING)[alone].max(axis=0, initial=0)
        for_silero = for_silero + _masking_noise(len(residual), bystander_gate)

    level[: round(from_s * per_s)] = 0
    nearby_peak = ndimage.maximum_filter1d(level, round(_PEAK_WINDOW_S * per_s))
    loud = level > np.maximum(gate, levels.SUPPORT_FRACTION**2 * nearby_peak)
    in_voice_band = (one[..., VOICE_BAND] for one in (smoothed, heard.floor, echo_left, echo))
    evidence_db = np.where(loud, residual_echo.over_residual_echo_db(*in_voice_band), 0)

    sounds = _sounds(level, loud, evidence_db)
    echo_gate = _GATE_OVER_NOISE * echo_left[:, VOICE_BAND].sum(axis=1)
    tones, utterances = SpeechFinder(for_silero, level, echo_gate).find(sounds)
    return Activity(
        residual, clean, powers, noise, heard.floor, bystander, gate, sounds, tones, utterances
    )
