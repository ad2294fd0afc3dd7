"""What sounds in a recording besides our own loudspeakers, and which of it is speech."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage, signal

from prober.audio import levels
from prober.audio.sound import Array, Span
from prober.measure import residual_echo
from prober.measure.clock import Jump
from prober.measure.spectra import STFT_32MS, floor_spectrum, power, smooth_power
from prober.measure.speech import CONTINUES_WITHIN_S, SpeechFinder, Utterance

VOICE_BAND = STFT_32MS.band(150, 7000)
BYSTANDER_MARGIN = 4.0  # in power: a bystander may bring this much more to a bin than in the rest of a take
_MASK_MARGIN = 2.5  # a bin is kept in the measure that it exceeds this multiple of the expected noise
_MASK_FLOOR = 0.05
_GATE_OVER_NOISE = 3.0  # in power: neither steady noise nor the usual residual echo gets over it
# A sound is not ours once it has stood this far over the residual echo for long enough: 0.15 s at 10 dB, or 30 ms
# where we are silent. The worst bursts of residual echo on 14 real computers reach 0.9 dB s.
_CLEAR_DB, _ENOUGH_EVIDENCE_DB_S, _MAX_EVIDENCE_DB = 3.0, 1.5, 50.0
# Less is asked of a sound that goes on from another at about its level, as half a syllable before a cut does.
_ENOUGH_TO_CONTINUE_DB_S, _LIKE_BEFORE = 0.3, 10 ** (-15 / 10)
_SYLLABLE_GAP_S = 0.15  # evidence adds up over shorter gaps
_BEFORE_CLEAR_S = 0.1  # a sound may have begun this long before it stood out
_AROUND_A_JUMP = Span(-0.15, 0.25)  # its moment is known this well, and the room still rings with the old delay
_BRIDGE_S = 0.25  # shorter silences are part of a word or phrase


@dataclass(frozen=True)
class InterferenceModel:
    """What is in the residual while the subject is silent, besides the room's floor."""

    residual_echo_ratios: Array = field(default_factory=residual_echo.USUAL_RATIOS.copy)
    bystander_dbfs: float | None = None  # speech up to this level is somebody else's


class Spectrogram:
    """Of a residual and its estimated echo, both given as 16 kHz samples, in `STFT_32MS` frames."""

    def __init__(self, residual: Array, echo: Array | None = None, jumps: tuple[Jump, ...] = ()) -> None:
        self.residual, self.spectra = residual, STFT_32MS.forward(residual)
        self.powers = power(self.spectra)
        self.floor = floor_spectrum(self.powers)
        self.echo_parts = np.zeros((3, *self.powers.shape), np.float32)
        if echo is not None and echo.any():
            self.echo_parts = residual_echo.echo_parts(echo)
        self.uncancelled = np.zeros((len(self.powers), 1), np.float32)  # 1 in the frames around a jump of the delay
        for jump in jumps:
            self.uncancelled[_AROUND_A_JUMP.shifted(jump.time_s).indices(STFT_32MS.per_s)] = 1

    def learn(self, before: InterferenceModel, surest: Span) -> InterferenceModel:
        """`surest` is where we play and the subject is mostly silent."""
        ratios = residual_echo.learn_ratios(self.echo_parts, self.powers, self.floor, surest)
        return before if ratios is None else replace(before, residual_echo_ratios=ratios)


@dataclass(frozen=True)
class Activity:
    residual: Array
    clean: Array  # the residual, with noise and residual echo masked
    powers: Array  # of the residual, unmasked, in `STFT_32MS` frames
    noise: Array  # the part of `powers` that is expected without the subject
    floor: Array  # in each bin, the steady part of `noise`
    bystander: Array  # in each bin, the most that other people bring; zero without them
    gate: Array  # in each frame, the power under which a sound cannot be noticed
    sounds: list[Span]
    tones: list[Span]  # the chimes and the music among them
    utterances: list[Utterance]


def _sounds(level: Array, loud: Array, evidence_db: Array) -> list[Span]:
    """The stretches of loud frames, each from where it first cannot be residual echo."""
    per_s = STFT_32MS.per_s
    syllables = [
        (start, evidence_db[start:stop].clip(0, _MAX_EVIDENCE_DB).sum() / per_s)
        for start, stop in levels.runs(evidence_db > _CLEAR_DB, round(_SYLLABLE_GAP_S * per_s))
    ]
    found: list[Span] = []
    for start, stop in levels.runs(loud, round(_BRIDGE_S * per_s)):
        enough = _ENOUGH_EVIDENCE_DB_S
        if found and start / per_s - found[-1].end_s < CONTINUES_WITHIN_S:
            like_before = level[start:stop].max() > _LIKE_BEFORE * level[found[-1].indices(per_s)].max()
            enough = _ENOUGH_TO_CONTINUE_DB_S if like_before else enough
        if certain := [frame for frame, evidence in syllables if start <= frame < stop and evidence >= enough]:
            earliest = max(start, certain[0] - round(_BEFORE_CLEAR_S * per_s))
            found.append(Span((earliest + int(loud[earliest:stop].argmax())) / per_s, stop / per_s))
    return found


def find_activity(heard: Spectrogram, interference: InterferenceModel, from_s: float) -> Activity:
    """Nothing before `from_s` is reported."""
    residual, powers = heard.residual, heard.powers
    smoothed = smooth_power(powers, 3, 3)
    echo_left = residual_echo.expected_powers(heard.echo_parts, interference.residual_echo_ratios)
    echo_left += heard.uncancelled * heard.echo_parts[0]
    noise = heard.floor + echo_left
    mask = np.clip(1 - _MASK_MARGIN * noise / smoothed, _MASK_FLOOR, 1)
    mask[:, STFT_32MS.band(0, 50)] = 0
    clean = STFT_32MS.inverse(heard.spectra * mask, len(residual))

    level = (powers * mask**2)[:, VOICE_BAND].sum(axis=1)
    gate = _GATE_OVER_NOISE * noise[:, VOICE_BAND].sum(axis=1)
    # Residual echo would lend our voice to a chime beside it, so Silero does not get to hear it.
    without_echo = np.clip(1 - _MASK_MARGIN * echo_left / smoothed, _MASK_FLOOR, 1)
    bystander, samples = np.zeros(powers.shape[1]), STFT_32MS.inverse(heard.spectra * without_echo, len(residual))
    if interference.bystander_dbfs is not None:
        limit = levels.power_of(interference.bystander_dbfs)
        gate = np.maximum(gate, limit)
        apart = ndimage.maximum_filter1d(level, round(STFT_32MS.per_s)) < gate
        bystander = smooth_power(powers, 3, 9)[apart].max(axis=0, initial=0)
        # A bystander would lend a voice to every knock, so Silero hears them buried in noise.
        hiss = signal.lfilter([0.5], [1, -0.85], np.random.default_rng(0).standard_normal(len(residual)))
        samples = samples + hiss * np.sqrt(limit / 8)
    level[: round(from_s * STFT_32MS.per_s)] = 0
    nearby_peak = ndimage.maximum_filter1d(level, round(2 * STFT_32MS.per_s))
    loud = level > np.maximum(gate, levels.SUPPORT_FRACTION**2 * nearby_peak)
    voiced = (x[..., VOICE_BAND] for x in (smoothed, heard.floor, echo_left, heard.echo_parts[0]))
    evidence_db = np.where(loud, residual_echo.over_residual_echo_db(*voiced), 0)

    sounds = _sounds(level, loud, evidence_db)
    tones, utterances = SpeechFinder(samples, level).find(sounds)
    return Activity(residual, clean, powers, noise, heard.floor, bystander, gate, sounds, tones, utterances)
