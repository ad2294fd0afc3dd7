"""Tells the subject's speech from other people's and from other sounds that pass for speech.

The subject has one voice and stays in one place at one volume, so its replies teach its level, its spectra and the
directness of its path. One sign against a sound leaves doubt, and two make it somebody else's.
"""

import itertools
import statistics
from dataclasses import dataclass, field, replace
from enum import Enum, auto

import numpy as np

from prober.audio import levels
from prober.audio.sound import Array, Span
from prober.measure.activity import Activity
from prober.measure.spectra import STFT_32MS, smooth_power
from prober.measure.speech import Utterance
from prober.measure.tones import is_mostly_partials, may_be_vowels
from prober.measure.voice_spectra import band_powers, strangeness

SAME_LEVEL_DB = 12.0  # the sentences of one voice peak within this of each other
BYSTANDER_MARGIN_DB = 5.0  # over their loudest word so far: a louder one may still come
CLEAR_OF_GATE_DB = 6.0  # a voice must peak this far over the gate for its silence to be noticed
# One path's directness scatters by a third either way. A source across the room has half or less.
SAME_PATH_RATIO, OTHER_PATH_RATIO = 1.55, 1.8
_PATH_NEEDS_S, _PATH_NEEDS_DB = 1.5, 15.0  # of speech, and over the noise, which fills the dips that tell
_CONTINUES_S = 1.5  # soft speech this soon after the subject's may be the same reply, turned down
_PHRASE_GAP_S = 0.6  # utterances of one level that follow this closely are one speaker's
_FALL_FRAMES, _PATH_NEEDS_BINS = 4, 40
# Of `voice_spectra.strangeness`. The subject's phrases mostly have under 1.3, seldom 1.5, and single words up to 1.8.
_SOMEWHAT_STRANGE, _STRANGE, _VERY_STRANGE, _SPECTRA_NEED_S = 1.3, 1.55, 2.0, 0.8
# Silero's mean is 0.8 to 0.98 for speech, down to 0.6 in noise, and 0.2 to 0.6 for laughs, animals and chimes.
SPEECHLIKE, _NO_SPEECH = 0.72, 0.55
_USUAL_SHARE = 0.92
_SHARE_SCATTER = 0.15  # how far one phrase of the subject lies under its median
_CLEAR_DB = 20.0
_KEPT_PHRASES = 8  # whose spectra stand for the subject's


@dataclass(frozen=True)
class Voice:
    """Of one phrase, or of the subject as a run has heard it."""

    peak_dbfs: float
    directness_db: float | None  # how far its spectrum can fall in 32 ms: far, where direct sound rules
    speech_share: float = 1.0
    spectra: tuple[Array, ...] = field(default=(), repr=False, compare=False)  # `band_powers` of long enough phrases


@dataclass(frozen=True)
class Attribution:
    subject: list[Utterance]
    unattributed: list[Span]
    audible: bool  # the subject would have been noticed
    loudest: Voice | None
    contested: bool  # knowing the subject's voice better could change this


class _Whose(Enum):
    SUBJECT = auto()
    OTHER = auto()
    UNCLEAR = auto()


def typical(voices: list[Voice]) -> Voice | None:
    """Of the loudest phrases of some takes. A few of them may not have been the subject's."""
    if not voices:
        return None
    clearest = max(voice.speech_share for voice in voices)
    voices = [voice for voice in voices if voice.speech_share >= min(SPEECHLIKE, clearest - 2 * _SHARE_SCATTER)]
    peak_dbfs = statistics.median_high(voice.peak_dbfs for voice in voices)
    alike = sorted(voices, key=lambda voice: abs(voice.peak_dbfs - peak_dbfs))
    alike = [voice for voice in alike if abs(voice.peak_dbfs - peak_dbfs) <= SAME_LEVEL_DB]
    paths = [voice.directness_db for voice in alike if voice.directness_db]
    spectra = [one for voice in alike for one in voice.spectra][:_KEPT_PHRASES]
    speech_share = statistics.median(voice.speech_share for voice in alike)
    return Voice(peak_dbfs, statistics.median(paths) if paths else None, speech_share, tuple(spectra))


def share_in_this_room(speech_share: float, subject: Voice) -> float:
    """Silero's mean for a sound, made comparable with `SPEECHLIKE`. Doubt says less where it doubts the subject too."""
    return speech_share + 2 * max(_USUAL_SHARE - subject.speech_share, 0)


def newcomer_dbfs(utterances: list[Utterance], known: Voice | None, asked_s: float) -> float | None:
    """The gate for a bystander whom the run did not know of: a soft voice that did not wait to be asked."""
    soft = [u for u in utterances if known and u.peak_dbfs < known.peak_dbfs - SAME_LEVEL_DB]
    if not any(utterance.span.start_s < asked_s for utterance in soft):
        return None
    return max(utterance.peak_dbfs for utterance in soft) + BYSTANDER_MARGIN_DB / 2


def _gate_dbfs(activity: Activity, span: Span) -> float:
    gate = activity.gate[span.indices(STFT_32MS.per_s)]
    return levels.power_db(float(np.median(gate if len(gate) else activity.gate)))


def _phrases(activity: Activity) -> list[list[Utterance]]:
    def doubted(utterance: Utterance) -> bool:
        """By Silero, and not for the noise around it."""
        return utterance.speech_share < SPEECHLIKE and _is_clear(activity, utterance.span, utterance.peak_dbfs)

    phrases: list[list[Utterance]] = []
    for before, utterance in itertools.pairwise([None, *activity.utterances]):
        assert utterance
        if (
            before is None
            or (before.sure, doubted(before)) != (utterance.sure, doubted(utterance))
            or utterance.span.start_s - before.span.end_s > _PHRASE_GAP_S
            or abs(utterance.peak_dbfs - before.peak_dbfs) > SAME_LEVEL_DB
        ):
            phrases.append([])
        phrases[-1].append(utterance)
    return phrases


def _is_clear(activity: Activity, span: Span, peak_dbfs: float) -> bool:
    return peak_dbfs > _gate_dbfs(activity, span) + _CLEAR_DB


def _directness_db(activity: Activity, span: Span) -> float | None:
    frames = span.indices(STFT_32MS.per_s)
    powers, noise = smooth_power(activity.powers[frames], 1, 3), activity.noise[frames] + activity.bystander / 10
    clear = powers.mean(axis=0) > levels.power_of(_PATH_NEEDS_DB) * noise.mean(axis=0)
    clear &= (STFT_32MS.frequencies_hz > 300) & (STFT_32MS.frequencies_hz < 5000)
    if span.duration_s < _PATH_NEEDS_S or clear.sum() < _PATH_NEEDS_BINS:
        return None
    level_db = 10 * np.log10(powers + noise + 1e-2 * powers.mean(axis=0))[:, clear]
    falls_db = (level_db[:-_FALL_FRAMES] - level_db[_FALL_FRAMES:]).mean(axis=1)
    return max(float(np.quantile(falls_db, 0.97)), 0.1)


@dataclass(frozen=True)
class _Phrase:
    utterances: list[Utterance]
    span: Span
    voice: Voice
    powers: Array  # and their noise, as `band_powers` gives them
    noise: Array
    tonal: bool  # most of its power is in partials, as in a chime or a vowel
    voiced: bool  # they behave as a voice's harmonics do
    clear: bool  # of the noise, which therefore is not why Silero doubts it

    @classmethod
    def of(cls, activity: Activity, utterances: list[Utterance]) -> "_Phrase":
        span = Span(utterances[0].span.start_s, utterances[-1].span.end_s)
        powers, noise = band_powers(activity, span)
        share = np.average(
            [one.speech_share for one in utterances], weights=[one.span.duration_s for one in utterances]
        )
        spectra = (powers,) if span.duration_s >= _SPECTRA_NEED_S and len(powers) > 1 else ()
        voice = Voice(max(one.peak_dbfs for one in utterances), _directness_db(activity, span), float(share), spectra)
        tonal = is_mostly_partials(activity.powers[span.indices(STFT_32MS.per_s)])
        voiced = tonal and may_be_vowels(activity.clean, span)
        return cls(utterances, span, voice, powers, noise, tonal, voiced, _is_clear(activity, span, voice.peak_dbfs))


def _whose(phrase: _Phrase, subject: Voice, bystander_dbfs: float, continues: bool) -> _Whose:
    voice, path_ratio = phrase.voice, 1.0
    if voice.directness_db and subject.directness_db:
        path_ratio = max(voice.directness_db / subject.directness_db, subject.directness_db / voice.directness_db)
    strange = strangeness(phrase.powers, phrase.noise, list(subject.spectra)) if subject.spectra else 1.0
    softer = subject.peak_dbfs - voice.peak_dbfs > SAME_LEVEL_DB
    share = share_in_this_room(voice.speech_share, subject)
    limit = _STRANGE if voice.spectra or softer else _VERY_STRANGE
    other_spectra = strange > (_SOMEWHAT_STRANGE if share < SPEECHLIKE else limit)
    n_signs = sum([softer, path_ratio > SAME_PATH_RATIO, share < SPEECHLIKE])
    # Noise and reverberation make the subject's own spectra strange now and then. There they only confirm another sign.
    telling = bool(voice.spectra) and phrase.clear and subject.speech_share >= _USUAL_SHARE
    n_signs += other_spectra and (n_signs > 0 or telling)
    far_under = voice.speech_share < subject.speech_share - 2 * _SHARE_SCATTER
    # Silero doubts the half word that a cut leaves, and that is often one vowel.
    chime = phrase.tonal and not (continues and phrase.voiced and share >= _NO_SPEECH)
    if share < SPEECHLIKE and (chime or (far_under and phrase.clear and not continues)):
        return _Whose.OTHER
    if softer and voice.peak_dbfs < bystander_dbfs + CLEAR_OF_GATE_DB / 2:
        return _Whose.OTHER
    if continues:  # it may be the same reply, turned down or cut short
        if share < _NO_SPEECH and other_spectra:
            return _Whose.OTHER
        return (
            _Whose.UNCLEAR
            if path_ratio > OTHER_PATH_RATIO or (share < SPEECHLIKE and other_spectra)
            else _Whose.SUBJECT
        )
    if voice.peak_dbfs - subject.peak_dbfs > SAME_LEVEL_DB and share >= SPEECHLIKE and n_signs:
        return _Whose.UNCLEAR  # what was taken for the subject so far may have been somebody softer
    if n_signs >= 2 or path_ratio > OTHER_PATH_RATIO or (share < _NO_SPEECH and phrase.utterances[0].sure):
        return _Whose.OTHER
    return _Whose.UNCLEAR if n_signs or not phrase.utterances[0].sure else _Whose.SUBJECT


def attribute(activity: Activity, known: Voice | None, listened: Span, bystander_dbfs: float | None) -> Attribution:
    """Without a `known` voice, the loudest of the take is taken for the subject's."""
    phrases = [_Phrase.of(activity, utterances) for utterances in _phrases(activity)]
    spoken = [one.voice for one in phrases if one.utterances[0].sure and one.voice.speech_share >= _NO_SPEECH]
    loudest = max(spoken, key=lambda voice: (voice.speech_share >= SPEECHLIKE, voice.peak_dbfs), default=None)
    # A first guess at the subject says what Silero makes of this room only if it is a whole sentence.
    first_share = loudest.speech_share if loudest and loudest.directness_db else _USUAL_SHARE
    reference = known or (loudest and replace(loudest, speech_share=first_share, spectra=()))
    audible_dbfs = _gate_dbfs(activity, listened) + CLEAR_OF_GATE_DB
    if loudest and loudest.peak_dbfs < audible_dbfs:
        loudest = None
    if (known or bystander_dbfs is not None) and (reference is None or reference.peak_dbfs < audible_dbfs):
        return Attribution([], [], audible=False, loudest=loudest, contested=True)

    subject: list[Utterance] = []
    unattributed: list[Span] = []
    limit_dbfs = -np.inf if bystander_dbfs is None else bystander_dbfs
    for phrase in phrases:
        continues = bool(subject) and phrase.span.start_s - subject[-1].span.end_s < _CONTINUES_S
        whose = _whose(phrase, reference or Voice(phrase.voice.peak_dbfs, None, _USUAL_SHARE), limit_dbfs, continues)
        if whose is _Whose.SUBJECT:
            subject += phrase.utterances
        elif whose is _Whose.UNCLEAR:
            unattributed += [utterance.span for utterance in phrase.utterances]
    return Attribution(subject, unattributed, True, loudest, contested=len(subject) < len(activity.utterances))
