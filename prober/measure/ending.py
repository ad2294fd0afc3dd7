"""When speech ended: the last moment at which fresh sound left the subject. After it, the room only decays."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from prober.audio.levels import SILENCE_POWER
from prober.audio.sound import Array, Span
from prober.measure.activity import BYSTANDER_MARGIN, Activity
from prober.measure.onset import LOOK_BACK_S
from prober.measure.spectra import STFT_16MS, STFT_32MS, power, smooth_power
from prober.measure.subject_path import SubjectPath

_WINDOW = Span(-1.8, 0.15)  # around an utterance's end, which includes some of the decay
_BAND = STFT_16MS.band(150, 7000)
# A vowel fills a few low bins and a hiss many high ones. This evens out their votes.
_VOTES = (STFT_16MS.frequencies_hz[_BAND] / 1000) ** -0.5
# The subject may send more into the room than our loudspeaker does. The predicted echo is raised by these
# factors until it explains the quietest twelfth of the window, which in speech is always pure decay.
_ECHO_FACTORS = (1.0, 1.6, 2.5, 4.0, 6.3)
_DECAY_QUANTILE, _DECAY_DB = 0.08, -0.5
# Fresh sound is looked for with each of these demands. Where they disagree, the ending is in doubt.
_DEMANDS_DB = (0.25, 0.5, 1.0, 2.0)
_MIN_EVIDENCE_DB_S = 0.03  # 10 ms of a clear sound, or 30 ms of a faint one
_NO_EVIDENCE_DB = -2.0
# Late reflections pass for faint fresh sound. So a frame counts for less, by this much for each dB that it
# lies under the loudest of the last 0.2 s; as evidence, only from the given depth on.
_SUNK_PENALTY, _SUNK_FREE_DB = 0.25, 8.0
_ENOUGH_FALL_DB = 3.0  # a deeper fall is no likelier to be the last: a hiss ends as steeply as a cut
_STEP_FRAMES = 6  # on each side of a cut
_RIVAL_DB = 0.6  # falls that come this close to the best one count towards the bound
_BOUND_S = 0.004
_FADING_BOUND_S = 0.2  # a soft ending sinks under the room's echo this long before it is over
# Nine in ten cuts in mid-word are more abrupt than the first, and nearly all more than the second.
_CUT_DB, _FADED_DB = 22.0, 12.0
_SURE_CUT_DB = 32.0  # the end of a vowel is never this abrupt, so no soft consonant can hide behind it


@dataclass(frozen=True)
class Ending:
    time_s: float
    bound_s: float
    abruptness_db: float  # how loud its last moment was, and how steep the fall

    @property
    def cut(self) -> bool:
        """Speech was cut off in mid-word. Few sentences end this abruptly by themselves."""
        return self.abruptness_db >= _CUT_DB

    @property
    def surely_cut(self) -> bool:
        return self.abruptness_db >= _SURE_CUT_DB

    @property
    def faded(self) -> bool:
        """Speech died away. Few cuts are this gentle."""
        return self.abruptness_db < _FADED_DB


def _freshness_db(powers: Array, expected: Array, floor: Array) -> Array:
    """In each frame, the mean excess over what is expected, of the bins that carry the voice."""
    heard, decayed = (smooth_power(x, 1, 3)[:, _BAND] for x in (powers, expected))
    floor = floor[:, _BAND]
    nearby = ndimage.maximum_filter1d(smooth_power(heard, 9, 3), 11, axis=0)
    weights = _VOTES * nearby / (nearby + 10 * floor)
    excess_db = (10 * np.log10((heard + floor) / (decayed + floor))).clip(-6, 12)
    return np.asarray((weights * excess_db).sum(axis=1) / (weights.sum(axis=1) + 5))


def _over_db(powers: Array, threshold: float) -> Array:
    return np.asarray(10 * np.log10((ndimage.uniform_filter1d(powers, 3) / threshold).clip(0.01)))


def _last_stretch(evidence: Array) -> int:
    """The end of the last stretch that holds enough evidence (Page's cumulative sum, run backwards)."""
    total, end = 0.0, len(evidence) - 1
    for frame in range(len(evidence) - 1, -1, -1):
        if total <= 0:
            total, end = 0.0, frame
        total += evidence[frame] / STFT_16MS.per_s
        if total > _MIN_EVIDENCE_DB_S:
            return end
    return int(evidence.argmax())


def _steepest_fall(freshness_db: Array, evidence: Array, sunk_db: Array, late_share: float) -> tuple[int, float, int]:
    """A cut is the steepest fall that leaves the least unexplained behind it.

    Returns its frame, its depth, and the distance in frames to its furthest rival.
    """
    ends = np.array([_last_stretch(evidence - demand_db) for demand_db in _DEMANDS_DB])
    frames = np.arange(max(ends.min() - 8, 0), min(ends.max() + 8, len(evidence)))
    mean_db, half = ndimage.uniform_filter1d(freshness_db, _STEP_FRAMES, mode="nearest"), _STEP_FRAMES // 2 + 1
    falls_db = mean_db.take(frames - half, mode="clip") - mean_db.take(frames + half, mode="clip")
    unexplained = np.cumsum(evidence[frames].clip(0)[::-1])[::-1] / STFT_16MS.per_s
    # The more reverberant the path, the shallower a cut, and the deeper the decay's own ripples.
    merits = _ENOUGH_FALL_DB * np.tanh(falls_db / _ENOUGH_FALL_DB) - (25 + 100 * late_share**2) * unexplained
    merits -= _SUNK_PENALTY * sunk_db.take(frames - half, mode="clip")
    best = int(merits.argmax())
    stands_out = falls_db[best] >= 2 + 3 * late_share
    rivals = frames[merits >= merits[best] - _RIVAL_DB] if stands_out else ends
    return int(frames[best]), float(falls_db[best]), int(np.abs(rivals - frames[best]).max())


def find_ending(activity: Activity, utterance: Span, path: SubjectPath, threshold: float) -> Ending:
    """`threshold` is the power at which the support of the reply's direct sound ends."""
    first = _WINDOW.shifted(utterance.end_s).indices(STFT_32MS.per_s).start
    window = Span(first / STFT_32MS.per_s, utterance.end_s + _WINDOW.end_s)
    powers = power(STFT_16MS.forward(activity.residual[window.indices()]))
    coarse = np.minimum(first + np.arange(len(powers)) * STFT_16MS.hop // STFT_32MS.hop, len(activity.noise) - 1)
    noise, bystander = 2 * activity.noise[coarse, ::2], 2 * activity.bystander[::2]
    floor = noise + bystander / 10 + 1e-4 * powers.max(axis=0)
    for echo in path.echoes(powers - noise, _ECHO_FACTORS):
        freshness_db = _freshness_db(powers, echo + noise, floor)
        if np.quantile(freshness_db, _DECAY_QUANTILE) <= _DECAY_DB * (not bystander.any()):
            break
    direct = powers - echo - noise

    strength_db = _over_db((direct - BYSTANDER_MARGIN / 2 * bystander).clip(0).sum(axis=1), threshold)
    if bystander.any():
        strength_db = np.maximum(strength_db, 10 * np.log10(powers.sum(axis=1) / activity.gate[coarse]))
    level = (powers / np.sqrt(path.colour)).sum(axis=1).clip(SILENCE_POWER)
    recent = ndimage.maximum_filter1d(level, 101, origin=50)
    sunk_db = 10 * np.log10(recent / ndimage.uniform_filter1d(level, 5).clip(SILENCE_POWER))
    doubt_db = _SUNK_PENALTY * (sunk_db - _SUNK_FREE_DB).clip(0)
    evidence = np.minimum(freshness_db - doubt_db, strength_db.clip(_NO_EVIDENCE_DB))
    earlier = Span(0, utterance.start_s - LOOK_BACK_S - window.start_s)
    evidence[earlier.indices(STFT_16MS.per_s)] = _NO_EVIDENCE_DB

    direct_share = path.direct_share(activity.powers[utterance.indices(STFT_32MS.per_s)])
    end, fall_db, doubt = _steepest_fall(freshness_db, evidence, sunk_db, 1 - direct_share)
    # A soft last sound looks like a late reflection. It was not taken for the end, but it may have been.
    doubt = max(doubt, _last_stretch(np.minimum(freshness_db, strength_db) - 1) - end)
    last_db = _over_db(direct.sum(axis=1), threshold).clip(0)[max(end - 8, 0) : max(end - 2, 1)].mean()
    abruptness_db = float(last_db + 2.5 * fall_db)
    bound_s = _BOUND_S + path.smear_s(direct_share) + doubt / STFT_16MS.per_s
    # A frame sees a loud sound with its rim, so a deep fall shows a little late.
    time_s = window.start_s + end / STFT_16MS.per_s - 0.0002 * max(fall_db, 0)
    hidden_s = np.interp(abruptness_db, (_CUT_DB, _SURE_CUT_DB), (_FADING_BOUND_S, 0))
    return Ending(time_s, max(bound_s, float(hidden_s)), abruptness_db)
