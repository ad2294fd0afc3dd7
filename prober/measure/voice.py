"""Tells the subject's speech from other people's, and from other sounds that pass for speech.

Method, this project's own heuristic with no script to fit it: the subject has one voice and stays
in one place at one volume, so its replies teach its level, its spectra and the directness of its
path. A phrase that is softer, that came by another path, or that Silero doubts has a sign against
it, and unlike spectra confirm such a sign. One sign leaves doubt, and two make it somebody else's.

A second voice with the subject's level and path is taken for the subject, even at another pitch.
"""

import statistics
from dataclasses import dataclass, field, replace
from enum import Enum, auto

import numpy as np

from prober.audio import levels
from prober.audio.sound import Array, Span
from prober.measure.activity import BYSTANDER_PEAK_OVER_USUAL, Activity
from prober.measure.spectra import STFT_32MS, smooth_power
from prober.measure.speech import Utterance
from prober.measure.tones import is_mostly_partials, may_be_vowels
from prober.measure.voice_spectra import band_powers, relative_distance

# Level.
SAME_LEVEL_DB = 12.0  # the sentences of one voice peak within this of each other
BYSTANDER_MARGIN_DB = 5.0  # over their loudest word so far: a louder one may still come
_NEWCOMER_MARGIN_DB = BYSTANDER_MARGIN_DB / 2  # the same, for one whom only this take shows
CLEAR_OF_GATE_DB = 6.0  # a voice must peak this far over the gate for its silence to be noticed
_NEAR_GATE_DB = CLEAR_OF_GATE_DB / 2  # a soft voice this near a bystander's gate is theirs
_CLEAR_OF_NOISE_DB = 20.0  # this far over the gate, noise is not why Silero doubts a sound

# Timing.
_PHRASE_GAP_S = 0.6  # utterances of one level that follow this closely are one speaker's
_CONTINUES_S = 1.5  # soft speech this soon after the subject's may be the same reply, turned down

# Directness: how far the spectrum can fall in 32 ms, which is far where direct sound dominates.
# One path's scatters by a third either way. A source across the room has half or less.
SAME_PATH_RATIO = 1.55
OTHER_PATH_RATIO = 1.8
_FALL_FRAMES = 4  # those 32 ms
_FALL_QUANTILE = 0.97  # of the frames' falls
_FALL_BAND_HZ = (300, 5000)
_FALL_SMOOTHING_BINS = 3
_FALL_FLOOR = 1e-2  # a bin's level is followed down to this share of its mean power
_LEAST_DIRECTNESS_DB = 0.1  # keeps the ratio of two of them defined
# It needs this much speech, and this many bins this far over the noise, which fills the dips.
_PATH_NEEDS_S, _PATH_NEEDS_BINS, _PATH_NEEDS_DB = 1.5, 40, 15.0

# Spectra, by `relative_distance`. The subject's phrases mostly have under 1.3, seldom 1.5, and
# single words up to 1.8.
_SOMEWHAT_UNLIKE, _UNLIKE, _VERY_UNLIKE = 1.3, 1.55, 2.0
_SPECTRA_NEED_S = 0.8  # the spectra of a shorter phrase are not kept
_KEPT_PHRASES = 8  # whose spectra stand for the subject's

# Silero's mean probability is 0.8 to 0.98 for speech, down to 0.6 in noise, and 0.2 to 0.6 for
# laughs, animals and chimes.
SPEECHLIKE = 0.72
_NO_SPEECH = 0.55
_USUAL_SHARE = 0.92  # for the subject, in a room that gives Silero no trouble
_ROOM_ALLOWANCE = 2  # a sound is credited this many times what the subject lacks of that
_SHARE_SCATTER = 0.15  # how far one phrase of the subject lies under its median
_FAR_UNDER_SHARE = 2 * _SHARE_SCATTER


@dataclass(frozen=True)
class Voice:
    """The traits of one phrase, or of the subject as a run has heard it."""

    peak_dbfs: float
    directness_db: float | None  # None if the speech was too short or too noisy to tell
    speech_share: float = 1.0  # Silero's mean probability
    # The `band_powers` of each phrase that was long enough.
    spectra: tuple[Array, ...] = field(default=(), repr=False, compare=False)


@dataclass(frozen=True)
class Attribution:
    """Who said what in one take. Speech that is surely somebody else's is left out."""

    subject: list[Utterance]
    unattributed: list[Span]
    audible: bool  # the subject would have been noticed
    loudest: Voice | None
    contested: bool  # knowing the subject's voice better could change this


class _Speaker(Enum):
    SUBJECT = auto()
    OTHER = auto()
    UNCLEAR = auto()


def typical(voices: list[Voice]) -> Voice | None:
    """Returns the subject's voice, from the loudest phrase of each of some takes.

    It takes medians, since a few of those phrases may not have been the subject's.
    """
    if not voices:
        return None
    least_share = min(SPEECHLIKE, max(voice.speech_share for voice in voices) - _FAR_UNDER_SHARE)
    voices = [voice for voice in voices if voice.speech_share >= least_share]
    peak_dbfs = statistics.median_high(voice.peak_dbfs for voice in voices)
    alike = sorted(voices, key=lambda voice: abs(voice.peak_dbfs - peak_dbfs))
    alike = [voice for voice in alike if abs(voice.peak_dbfs - peak_dbfs) <= SAME_LEVEL_DB]
    directnesses_db = [voice.directness_db for voice in alike if voice.directness_db]
    spectra = [phrase for voice in alike for phrase in voice.spectra]
    return Voice(
        peak_dbfs=peak_dbfs,
        directness_db=statistics.median(directnesses_db) if directnesses_db else None,
        speech_share=statistics.median(voice.speech_share for voice in alike),
        spectra=tuple(spectra[:_KEPT_PHRASES]),
    )


def share_in_this_room(speech_share: float, subject: Voice) -> float:
    """Makes Silero's mean for a sound comparable with `SPEECHLIKE`.

    Its doubt says less in a room where it doubts the subject too.
    """
    return speech_share + _ROOM_ALLOWANCE * max(_USUAL_SHARE - subject.speech_share, 0)


def newcomer_dbfs(utterances: list[Utterance], known: Voice | None, asked_s: float) -> float | None:
    """Returns the gate for a bystander whom the run did not know of, or None if there is none.

    That is a voice, softer than the `known` one, which spoke before the prompt ended at `asked_s`.
    """
    if known is None:
        return None
    soft = [one for one in utterances if one.peak_dbfs < known.peak_dbfs - SAME_LEVEL_DB]
    if not any(utterance.span.start_s < asked_s for utterance in soft):
        return None
    return max(utterance.peak_dbfs for utterance in soft) + _NEWCOMER_MARGIN_DB


def _gate_dbfs(activity: Activity, span: Span) -> float:
    gate = activity.gate[span.indices(STFT_32MS.per_s)]
    return levels.power_db(float(np.median(gate if len(gate) else activity.gate)))


def _is_clear(activity: Activity, span: Span, peak_dbfs: float) -> bool:
    return peak_dbfs > _gate_dbfs(activity, span) + _CLEAR_OF_NOISE_DB


def _phrases(activity: Activity) -> list[list[Utterance]]:
    """Groups the utterances that follow each other closely and are alike in level and doubt."""

    def doubted(one: Utterance) -> bool:
        return one.speech_share < SPEECHLIKE and _is_clear(activity, one.span, one.peak_dbfs)

    def begins_phrase(utterance: Utterance, before: Utterance) -> bool:
        return (
            before.sure != utterance.sure
            or doubted(before) != doubted(utterance)
            or utterance.span.start_s - before.span.end_s > _PHRASE_GAP_S
            or abs(utterance.peak_dbfs - before.peak_dbfs) > SAME_LEVEL_DB
        )

    phrases: list[list[Utterance]] = []
    for utterance in activity.utterances:
        if not phrases or begins_phrase(utterance, phrases[-1][-1]):
            phrases.append([])
        phrases[-1].append(utterance)
    return phrases


def _directness_db(activity: Activity, span: Span) -> float | None:
    frames = span.indices(STFT_32MS.per_s)
    powers = smooth_power(activity.powers[frames], 1, _FALL_SMOOTHING_BINS)
    noise = activity.noise[frames] + activity.bystander / BYSTANDER_PEAK_OVER_USUAL
    low_hz, high_hz = _FALL_BAND_HZ
    usable = powers.mean(axis=0) > levels.power_of(_PATH_NEEDS_DB) * noise.mean(axis=0)
    usable &= (STFT_32MS.frequencies_hz > low_hz) & (STFT_32MS.frequencies_hz < high_hz)
    if span.duration_s < _PATH_NEEDS_S or usable.sum() < _PATH_NEEDS_BINS:
        return None
    level_db = 10 * np.log10(powers + noise + _FALL_FLOOR * powers.mean(axis=0))[:, usable]
    falls_db = (level_db[:-_FALL_FRAMES] - level_db[_FALL_FRAMES:]).mean(axis=1)
    return max(float(np.quantile(falls_db, _FALL_QUANTILE)), _LEAST_DIRECTNESS_DB)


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

    @property
    def sure(self) -> bool:
        """Whether it is surely speech. All of its utterances agree on that."""
        return self.utterances[0].sure

    @classmethod
    def of(cls, activity: Activity, utterances: list[Utterance]) -> "_Phrase":
        span = Span(utterances[0].span.start_s, utterances[-1].span.end_s)
        powers, noise = band_powers(activity, span)
        shares = [one.speech_share for one in utterances]
        durations_s = [one.span.duration_s for one in utterances]
        voice = Voice(
            peak_dbfs=max(one.peak_dbfs for one in utterances),
            directness_db=_directness_db(activity, span),
            speech_share=float(np.average(shares, weights=durations_s)),
            spectra=(powers,) if span.duration_s >= _SPECTRA_NEED_S and len(powers) > 1 else (),
        )
        tonal = is_mostly_partials(activity.powers[span.indices(STFT_32MS.per_s)])
        voiced = tonal and may_be_vowels(activity.clean, span)
        clear = _is_clear(activity, span, voice.peak_dbfs)
        return cls(utterances, span, voice, powers, noise, tonal, voiced, clear)


def _path_ratio(one: Voice, other: Voice) -> float:
    """Returns the larger directness over the smaller, or 1 if either is unknown."""
    if not (one.directness_db and other.directness_db):
        return 1.0
    return max(one.directness_db / other.directness_db, other.directness_db / one.directness_db)


def _has_other_spectra(phrase: _Phrase, subject: Voice, softer: bool, doubted: bool) -> bool:
    """Whether its spectra are unlike the subject's. Beside another sign, less will do."""
    if not subject.spectra:
        return False
    distance = relative_distance(phrase.powers, phrase.noise, list(subject.spectra))
    if doubted:
        return distance > _SOMEWHAT_UNLIKE
    if softer or phrase.voice.spectra:
        return distance > _UNLIKE
    return distance > _VERY_UNLIKE


def _speaker(phrase: _Phrase, subject: Voice, bystander_dbfs: float, continues: bool) -> _Speaker:
    """Says whose a phrase is. It `continues` if it comes soon after speech of the subject."""
    voice = phrase.voice
    share = share_in_this_room(voice.speech_share, subject)
    doubted = share < SPEECHLIKE
    softer = subject.peak_dbfs - voice.peak_dbfs > SAME_LEVEL_DB
    path_ratio = _path_ratio(voice, subject)
    other_spectra = _has_other_spectra(phrase, subject, softer, doubted)

    # Silero doubts the half word that a cut leaves, and that is often one vowel.
    cut_word = continues and phrase.voiced and share >= _NO_SPEECH
    if doubted and phrase.tonal and not cut_word:
        return _Speaker.OTHER  # a chime
    far_under = voice.speech_share < subject.speech_share - _FAR_UNDER_SHARE
    if doubted and far_under and phrase.clear and not continues:
        return _Speaker.OTHER
    if softer and voice.peak_dbfs < bystander_dbfs + _NEAR_GATE_DB:
        return _Speaker.OTHER

    if continues:  # it may be the same reply, turned down or cut short
        if share < _NO_SPEECH and other_spectra:
            return _Speaker.OTHER
        if path_ratio > OTHER_PATH_RATIO or (doubted and other_spectra):
            return _Speaker.UNCLEAR
        return _Speaker.SUBJECT

    n_signs = [softer, path_ratio > SAME_PATH_RATIO, doubted].count(True)
    # Noise and reverberation make the subject's own spectra unlike each other now and then. There
    # they only confirm another sign.
    reliable = bool(voice.spectra) and phrase.clear and subject.speech_share >= _USUAL_SHARE
    if other_spectra and (n_signs or reliable):
        n_signs += 1
    louder = voice.peak_dbfs - subject.peak_dbfs > SAME_LEVEL_DB
    if louder and not doubted and n_signs:
        # What was taken for the subject so far may have been somebody softer.
        return _Speaker.UNCLEAR
    if n_signs >= 2 or path_ratio > OTHER_PATH_RATIO or (share < _NO_SPEECH and phrase.sure):
        return _Speaker.OTHER
    if n_signs or not phrase.sure:
        return _Speaker.UNCLEAR
    return _Speaker.SUBJECT


def _loudest(phrases: list[_Phrase]) -> Voice | None:
    """Returns the loudest voice, with those that Silero trusts before all that it doubts."""
    spoken = [one.voice for one in phrases if one.sure and one.voice.speech_share >= _NO_SPEECH]
    speechlike = [voice for voice in spoken if voice.speech_share >= SPEECHLIKE]
    return max(speechlike or spoken, key=lambda voice: voice.peak_dbfs, default=None)


def _first_guess(loudest: Voice) -> Voice:
    """Stands for the subject until it is known."""
    # It says what Silero makes of this room only if it is a whole sentence.
    share = loudest.speech_share if loudest.directness_db else _USUAL_SHARE
    return replace(loudest, speech_share=share, spectra=())


def attribute(
    activity: Activity, known: Voice | None, listened: Span, bystander_dbfs: float | None
) -> Attribution:
    """Says which of a take's utterances are the subject's.

    Args:
        known: The subject's voice. Without it, the take's loudest is taken for the subject's.
        listened: Where a reply was awaited. The gate there decides whether one was audible.
        bystander_dbfs: The gate of a bystander, if there is one.
    """
    phrases = [_Phrase.of(activity, utterances) for utterances in _phrases(activity)]
    loudest = _loudest(phrases)
    reference = known
    if reference is None and loudest:
        reference = _first_guess(loudest)
    audible_dbfs = _gate_dbfs(activity, listened) + CLEAR_OF_GATE_DB
    if loudest and loudest.peak_dbfs < audible_dbfs:
        loudest = None
    too_soft = reference is None or reference.peak_dbfs < audible_dbfs
    if too_soft and (known or bystander_dbfs is not None):
        return Attribution([], [], audible=False, loudest=loudest, contested=True)

    subject: list[Utterance] = []
    unattributed: list[Span] = []
    gate_dbfs = -np.inf if bystander_dbfs is None else bystander_dbfs
    for phrase in phrases:
        continues = bool(subject) and phrase.span.start_s - subject[-1].span.end_s < _CONTINUES_S
        expected = reference or Voice(phrase.voice.peak_dbfs, None, _USUAL_SHARE)
        speaker = _speaker(phrase, expected, gate_dbfs, continues)
        if speaker is _Speaker.SUBJECT:
            subject += phrase.utterances
        elif speaker is _Speaker.UNCLEAR:
            unattributed += [utterance.span for utterance in phrase.utterances]
    contested = len(subject) < len(activity.utterances)
    return Attribution(subject, unattributed, audible=True, loudest=loudest, contested=contested)
