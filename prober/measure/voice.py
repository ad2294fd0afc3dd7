"""Tells the subject's speech from other people's, by its level and by the path that it took.

The subject stays in one place at one volume, so its replies teach both.
"""

import itertools
import statistics
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from prober.audio import levels
from prober.audio.sound import Span
from prober.measure.activity import Activity, Utterance
from prober.measure.spectra import STFT_32MS, smooth_power

SAME_LEVEL_DB = 12.0  # the sentences of one voice peak within this of each other
BYSTANDER_MARGIN_DB = 5.0  # over their loudest word so far: a louder one may still come
CLEAR_OF_GATE_DB = 6.0  # a voice must peak this far over the gate for its silence to be noticed
# One path's directness scatters by a third either way. A source across the room has half or less.
SAME_PATH_RATIO, OTHER_PATH_RATIO = 1.55, 1.8
_PATH_NEEDS_S, _PATH_NEEDS_DB = 1.5, 15.0  # of speech, and over the noise, which fills the dips that tell
_CONTINUES_S = 1.5  # soft speech this soon after the subject's may be the same reply, turned down
_PHRASE_GAP_S = 0.6  # utterances of one level that follow this closely are one speaker's
_FALL_FRAMES = 4


@dataclass(frozen=True)
class Voice:
    peak_dbfs: float
    directness_db: float | None  # how far its spectrum can fall in 32 ms: far, where direct sound rules


@dataclass(frozen=True)
class Attribution:
    subject: list[Utterance]
    unattributed: list[Span]
    loudest: Voice | None
    contested: bool  # knowing the subject's voice better could change this


class _Whose(Enum):
    SUBJECT = auto()
    OTHER = auto()
    UNCLEAR = auto()


def typical(voices: list[Voice]) -> Voice | None:
    if not voices:
        return None
    paths = [voice.directness_db for voice in voices if voice.directness_db]
    return Voice(statistics.median_high(v.peak_dbfs for v in voices), statistics.median(paths) if paths else None)


def newcomer_dbfs(utterances: list[Utterance], known: Voice | None, asked_s: float) -> float | None:
    """The gate for a bystander whom the run did not know of: a soft voice that did not wait to be asked."""
    soft = [u for u in utterances if known and u.peak_dbfs < known.peak_dbfs - SAME_LEVEL_DB]
    if not any(utterance.span.start_s < asked_s for utterance in soft):
        return None
    return max(utterance.peak_dbfs for utterance in soft) + BYSTANDER_MARGIN_DB / 2


def _gate_dbfs(activity: Activity, span: Span) -> float:
    gate = activity.gate[span.indices(STFT_32MS.per_s)]
    return levels.power_db(float(np.median(gate if len(gate) else activity.gate)))


def _phrases(utterances: list[Utterance]) -> list[list[Utterance]]:
    phrases: list[list[Utterance]] = []
    for before, utterance in itertools.pairwise([None, *utterances]):
        assert utterance
        if (
            before is None
            or before.sure != utterance.sure
            or utterance.span.start_s - before.span.end_s > _PHRASE_GAP_S
            or abs(utterance.peak_dbfs - before.peak_dbfs) > SAME_LEVEL_DB
        ):
            phrases.append([])
        phrases[-1].append(utterance)
    return phrases


def _voice(activity: Activity, phrase: list[Utterance]) -> Voice:
    span, peak_dbfs = Span(phrase[0].span.start_s, phrase[-1].span.end_s), max(u.peak_dbfs for u in phrase)
    frames = span.indices(STFT_32MS.per_s)
    powers, noise = smooth_power(activity.powers[frames], 1, 3), activity.noise[frames] + activity.bystander / 10
    clear = powers.mean(axis=0) > levels.power_of(_PATH_NEEDS_DB) * noise.mean(axis=0)
    clear &= (STFT_32MS.frequencies_hz > 300) & (STFT_32MS.frequencies_hz < 5000)
    if span.duration_s < _PATH_NEEDS_S or clear.sum() < 40:
        return Voice(peak_dbfs, None)
    level_db = 10 * np.log10(powers + noise + 1e-2 * powers.mean(axis=0))[:, clear]
    falls_db = (level_db[:-_FALL_FRAMES] - level_db[_FALL_FRAMES:]).mean(axis=1)
    return Voice(peak_dbfs, max(float(np.quantile(falls_db, 0.97)), 0.1))


def _whose(voice: Voice, subject: Voice, bystander_dbfs: float, continues: bool, sure: bool) -> _Whose:
    ratio = 1.0
    if voice.directness_db and subject.directness_db:
        ratio = max(voice.directness_db / subject.directness_db, subject.directness_db / voice.directness_db)
    softer_db = subject.peak_dbfs - voice.peak_dbfs
    if ratio > OTHER_PATH_RATIO:
        return _Whose.OTHER if softer_db > -SAME_LEVEL_DB and not continues else _Whose.UNCLEAR
    if softer_db > SAME_LEVEL_DB and voice.peak_dbfs < bystander_dbfs + CLEAR_OF_GATE_DB / 2:
        return _Whose.OTHER
    if continues:
        return _Whose.SUBJECT
    return _Whose.SUBJECT if sure and softer_db <= SAME_LEVEL_DB and ratio <= SAME_PATH_RATIO else _Whose.UNCLEAR


def attribute(activity: Activity, known: Voice | None, listened: Span, bystander_dbfs: float | None) -> Attribution:
    """Without a `known` voice, the loudest of the take is taken for the subject's."""
    phrases = _phrases(activity.utterances)
    voices = [_voice(activity, phrase) for phrase in phrases]
    spoken = [voice for voice, phrase in zip(voices, phrases, strict=True) if phrase[0].sure]
    loudest = max(spoken, key=lambda voice: voice.peak_dbfs, default=None)
    reference = known or loudest
    audible_dbfs = _gate_dbfs(activity, listened) + CLEAR_OF_GATE_DB
    if loudest and loudest.peak_dbfs < audible_dbfs:
        loudest = None
    if (known or bystander_dbfs is not None) and (reference is None or reference.peak_dbfs < audible_dbfs):
        return Attribution([], [listened], loudest, contested=True)

    subject: list[Utterance] = []
    unattributed: list[Span] = []
    limit_dbfs = -np.inf if bystander_dbfs is None else bystander_dbfs
    for phrase, voice in zip(phrases, voices, strict=True):
        continues = bool(subject) and phrase[0].span.start_s - subject[-1].span.end_s < _CONTINUES_S
        whose = _whose(voice, reference or voice, limit_dbfs, continues, phrase[0].sure)
        if whose is _Whose.SUBJECT:
            subject += phrase
        elif whose is _Whose.UNCLEAR:
            unattributed += [utterance.span for utterance in phrase]
    return Attribution(subject, unattributed, loudest, contested=len(subject) < len(activity.utterances))
