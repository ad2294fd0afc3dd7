"""When speech began and when it ended, to the millisecond, each with a bound on its error."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from prober.audio import levels
from prober.audio.sound import RATE_HZ, Array, Span
from prober.measure.activity import Activity
from prober.measure.reverberation import FINE, Reverberation
from prober.measure.spectra import SPEECH, power, smooth_power

# The way to the microphone colours a voice, and mostly at the cost of its soft, low first sounds. So the
# support's threshold is looked for a little lower, and the onset is bounded by moving it both ways.
_THRESHOLD_BIAS_DB = -2.0
_THRESHOLD_DOUBT_DB = 4.0
_ONSET_BOUND_S = 0.003
_REVERBERANT_BOUND_S = 0.015  # more, where reflections bring an onset and the direct sound does not
_CLOSURE_S = 0.12  # the longest silence inside a word
_LOOK_BACK_S = 0.3  # soft sounds may begin this long before an utterance gets over its gate
_BYSTANDER_MARGIN = 4.0  # in power, over the most that a bystander brought to a bin in this take
_UNCLAIMED_LEAD_S = 0.04  # a bystander rarely begins this shortly before the subject

_ENDING_WINDOW = Span(-1.8, 0.15)  # around an utterance's end, which includes the room's decay
# Fresh sound is looked for with each of these demands. Where they disagree, the ending is in doubt.
_DEMANDS_DB = (0.25, 0.5, 1.0, 2.0)
_MIN_EVIDENCE_DB_S = 0.03  # 10 ms of a clear sound, or 30 ms of a faint one
_STEP_FRAMES = 6  # on each side of a cut
_RIVAL_DB = 1.0  # falls that come this close to the best one count towards the bound
_CUT_BOUND_S = 0.004
_FADING_BOUND_S = 0.2  # a soft ending sinks under the room's echo this long before it is over
# Nine in ten cuts in mid-word are more abrupt than the first, and nearly all more than the second.
_CUT_DB, _FADED_DB = 22.0, 12.0


@dataclass(frozen=True)
class Edge:
    time_s: float
    bound_s: float
    abruptness: float = 0.0  # of an ending, in dB: how loud its last moment was, and how steep the fall

    @property
    def cut(self) -> bool:
        """Speech was cut off in mid-word. Few sentences end this abruptly by themselves."""
        return self.abruptness >= _CUT_DB

    @property
    def faded(self) -> bool:
        """Speech died away. Few cuts are this gentle."""
        return self.abruptness < _FADED_DB


@dataclass(frozen=True)
class Speech:
    """One speaker's stretch of a take, with what is needed to time its edges."""

    activity: Activity
    room: Reverberation
    threshold: float  # the power at which the support of the direct sound begins
    direct_share: float

    @classmethod
    def of(cls, activity: Activity, whole: Span, room: Reverberation) -> "Speech":
        spectrum = activity.powers[whole.indices(SPEECH.per_s)].mean(axis=0)[::2]
        share = float(np.sum(spectrum / (1 + room.late_to_early)) / spectrum.sum())
        peak = levels.moving_power(activity.clean[whole.indices()], levels.ENVELOPE_S).max() * share
        return cls(
            activity, room, levels.SUPPORT_FRACTION**2 * peak * levels.power_of(_THRESHOLD_BIAS_DB), share
        )

    def onset(self, utterance: Span) -> Edge:
        """Where the envelope reaches the support's threshold, on its way into `utterance`."""
        activity = self.activity
        after_other_sound = all(sound.start_s != utterance.start_s for sound in activity.sounds)
        back_s = 0 if after_other_sound else _LOOK_BACK_S
        window = Span(utterance.start_s - back_s, min(utterance.end_s, utterance.start_s + 1)).indices()
        n_margin = round(levels.ENVELOPE_S * RATE_HZ)
        around = activity.clean[max(window.start - n_margin, 0) : window.stop + n_margin]
        envelope = levels.moving_power(around, levels.ENVELOPE_S)[min(n_margin, window.start) : -n_margin]
        frames = np.minimum((window.start + np.arange(len(envelope))) // SPEECH.hop, len(activity.gate) - 1)
        least = (
            2 * envelope[0]
            if after_other_sound
            else activity.noise[frames[0] : frames[-1] + 1].sum(axis=1)[frames - frames[0]] / 2
        )
        anchor = min(round(utterance.start_s * RATE_HZ) - window.start, len(envelope) - 1)
        bridge_s = levels.ENVELOPE_S if activity.bystander.any() else _CLOSURE_S

        def crossing(shift_db: float) -> int:
            above = envelope >= np.maximum(self.threshold * levels.power_of(shift_db), least)
            inside = anchor + int(np.argmax(above[anchor:]))
            stretches = levels.runs(above, round(bridge_s * RATE_HZ))
            return next((start for start, stop in stretches if start <= inside < stop), inside)

        best, *others = (crossing(shift_db) for shift_db in (0, -_THRESHOLD_DOUBT_DB, _THRESHOLD_DOUBT_DB))
        if activity.bystander.any():
            best, others = self._beside_bystander(envelope, frames, best, anchor), [best, *others]
        bound_s = _ONSET_BOUND_S + _REVERBERANT_BOUND_S * (1 - self.direct_share)
        bound_s += max(abs(other - best) for other in others) / RATE_HZ
        # Noise over the threshold may hide a soft first sound, as may the sound that came before.
        hidden = np.max(least if after_other_sound else np.asarray(least)[max(best - n_margin, 0) : best + 1])
        if hidden > self.threshold * levels.power_of(_THRESHOLD_DOUBT_DB):
            bound_s += _CLOSURE_S / 2
        return Edge((window.start + best) / RATE_HZ, bound_s)

    def _beside_bystander(self, envelope: Array, frames: Array, crossing: int, anchor: int) -> int:
        """A crossing counts only if something that the bystander never does follows it closely."""
        powers = smooth_power(self.activity.powers[frames[0] : frames[-1] + 1], 1, 9)
        beyond = np.maximum(powers - _BYSTANDER_MARGIN * self.activity.bystander, 0).sum(axis=1)[
            frames - frames[0]
        ]
        distinct = beyond >= self.threshold
        distinct[anchor] = True
        sure = crossing + int(np.argmax(distinct[min(crossing, anchor) :])) if crossing < anchor else crossing
        if sure - crossing <= _UNCLAIMED_LEAD_S * RATE_HZ:
            return crossing
        n_envelope = round(levels.ENVELOPE_S * RATE_HZ)
        before = envelope[max(sure - 2 * n_envelope, 0) : sure - n_envelope].max()
        low = np.flatnonzero(envelope[: sure + n_envelope // 2] <= before + max(self.threshold, before / 2))
        return int(low[-1])

    def ending(self, utterance: Span) -> Edge:
        """The last moment at which fresh sound arrives. After it, the room only decays."""
        first = _ENDING_WINDOW.shifted(utterance.end_s).indices(SPEECH.per_s).start
        window = Span(first / SPEECH.per_s, utterance.end_s + _ENDING_WINDOW.end_s)
        freshness_db, strength_db, direct_db = self._fresh_sound(window, first)
        evidence = np.minimum(freshness_db, strength_db.clip(-2))
        # An utterance is never ended by what was said before it.
        evidence[: Span(0, utterance.start_s - window.start_s - _LOOK_BACK_S).indices(FINE.per_s).stop] = -2
        ends = [_last_stretch(evidence - demand_db) for demand_db in _DEMANDS_DB]

        # Among those ends, a cut is the steepest fall that leaves the least unexplained behind it.
        mean_db = ndimage.uniform_filter1d(freshness_db, _STEP_FRAMES, mode="nearest")
        frames = np.arange(max(min(ends) - 8, 0), min(max(ends) + 8, len(evidence)))
        half = _STEP_FRAMES // 2 + 1
        fall_db = mean_db.take(frames - half, mode="clip") - mean_db.take(frames + half, mode="clip")
        unexplained = np.cumsum((evidence[frames] - 0.5).clip(0)[::-1])[::-1] / FINE.per_s
        # The more reverberant the path, the shallower a cut, and the deeper the decay's own ripples.
        late_share = 1 - self.direct_share
        merit = fall_db - (25 + 100 * late_share**2) * unexplained
        best = int(merit.argmax())
        end = int(frames[best])
        rivals = (
            frames[merit >= merit[best] - _RIVAL_DB]
            if fall_db[best] >= 2 + 3 * late_share
            else np.array([*ends, end])
        )
        abruptness = direct_db[max(end - 8, 0) : max(end - 2, 1)].mean() + 2.5 * fall_db[best]
        # A frame sees a loud sound with its rim, so a deep fall shows a little late.
        time_s = window.start_s + end / FINE.per_s - 0.0002 * max(fall_db[best], 0)
        bound_s = _CUT_BOUND_S + _REVERBERANT_BOUND_S * late_share + np.abs(rivals - end).max() / FINE.per_s
        edge = Edge(float(time_s), float(bound_s), float(abruptness))
        return edge if edge.cut else Edge(edge.time_s, max(edge.bound_s, _FADING_BOUND_S), edge.abruptness)

    def _fresh_sound(self, window: Span, first: int) -> tuple[Array, Array, Array]:
        """Three curves in `FINE` frames, from `SPEECH` frame `first` on.

        The mean excess of the bins over the predicted echo; the power of those in excess, against the
        threshold; and the direct sound's power against the threshold.
        """
        activity = self.activity
        powers = power(FINE.forward(activity.rest[window.indices()]))
        coarse = np.minimum(first + np.arange(len(powers)) * FINE.hop // SPEECH.hop, len(activity.noise) - 1)
        noise, bystander = 2 * activity.noise[coarse, ::2], 2 * activity.bystander[::2]
        expected = self.room.echo(powers - noise) + noise

        band = FINE.band(150, 7000)
        floor = (3 * noise + bystander / 10 + 1e-4 * powers.max(axis=0))[:, band]
        heard, decayed = (smooth_power(x, 1, 3)[:, band] for x in (powers, expected))
        nearby = ndimage.maximum_filter1d(smooth_power(heard, 9, 3), 41, axis=0)
        weights = nearby / (nearby + 10 * floor)
        excess_db = (10 * np.log10((heard + floor) / (decayed + floor))).clip(-6, 12)
        freshness_db = (weights * excess_db).sum(axis=1) / (weights.sum(axis=1) + 5)

        def over_threshold_db(values: Array) -> Array:
            return np.asarray(
                10 * np.log10(ndimage.uniform_filter1d(values, 3).clip(self.threshold / 100) / self.threshold)
            )

        strength_db = over_threshold_db(
            np.maximum(powers - expected - _BYSTANDER_MARGIN / 2 * bystander, 0).sum(axis=1)
        )
        if bystander.any():
            strength_db = np.maximum(strength_db, 10 * np.log10(powers.sum(axis=1) / activity.gate[coarse]))
        return freshness_db, strength_db, over_threshold_db((powers - expected).sum(axis=1)).clip(0)


def _last_stretch(evidence: Array) -> int:
    """The end of the last stretch that holds enough evidence (Page's cumulative sum, run backwards)."""
    total, end = 0.0, len(evidence) - 1
    for frame in range(len(evidence) - 1, -1, -1):
        if total <= 0:
            total, end = 0.0, frame
        total += evidence[frame] / FINE.per_s
        if total > _MIN_EVIDENCE_DB_S:
            return end
    return int(evidence.argmax())
