"""When speech began: the start of its support as it left the subject, with a bound on the error."""

from dataclasses import dataclass

import numpy as np
from scipy import signal

from prober.audio import levels
from prober.audio.sound import RATE_HZ, Array, Span
from prober.measure import ending_model
from prober.measure.activity import BYSTANDER_MARGIN, Activity
from prober.measure.reverb_model import ReverbModel
from prober.measure.spectra import STFT_16MS, STFT_32MS, smooth_power

LOOK_BACK_S = 0.3  # soft sounds may begin this long before an utterance gets over its gate
# Masking the noise takes a little from the softest sounds, so their threshold is a little lower.
_THRESHOLD_BIAS_DB = -1.5
_THRESHOLD_DOUBT_DB = 3.0
# The calibrated path's colour is partly our loudspeaker's, which the subject's voice does not go through.
# So half of it is undone for the estimate, and none and all of it for the bound.
_UNCOLOURINGS = (0.5, 0.0, 1.0)
# What the mask lets through stays under these shares of the residual echo, and of the floor, which is steadier.
_RESIDUAL_ECHO_SHARE, _FLOOR_SHARE = 0.5, 0.1
_BLIP_OVER_NOISE = 4.0  # of those shares
_LEAST_DOUBT_S = 0.003
_CLEAR_DB = 26.0  # a reply that peaks this far over the gate has all of its support noticed
_MASKED_DB, _MASKED_BOUND_S = 3.0, 1.0  # with less, whole words may have gone unnoticed, and no bound is known
_CLOSURE_S = 0.12  # the longest silence inside a word
_UNCLAIMED_LEAD_S = 0.04  # a bystander rarely begins this shortly before the subject
_N_ENVELOPE = round(levels.ENVELOPE_S * RATE_HZ)


@dataclass(frozen=True)
class Onset:
    time_s: float
    bound_s: float


def _envelope(samples: Array, path: ReverbModel, uncolouring: float) -> Array:
    taps = signal.firwin2(129, STFT_16MS.frequencies_hz, path.magnitude_response ** (-uncolouring / 2), fs=RATE_HZ)
    return levels.moving_power(signal.oaconvolve(samples, taps, "same"), levels.ENVELOPE_S)


class Onsets:
    """Times the utterances of one reply. The support's threshold follows from the peak of all of `whole`."""

    def __init__(self, activity: Activity, whole: Span, path: ReverbModel) -> None:
        self._activity, self._path = activity, path
        self._direct_share = path.direct_share(activity.powers[whole.indices(STFT_32MS.per_s)])
        around = Span(whole.start_s - LOOK_BACK_S - levels.ENVELOPE_S, whole.end_s).indices()
        self._first = around.start
        envelopes = [_envelope(activity.clean[around], path, uncolouring) for uncolouring in _UNCOLOURINGS]
        peaks = [envelope[whole.indices().start - around.start :].max() for envelope in envelopes]
        self._peak = peak = peaks[_UNCOLOURINGS.index(0)]
        self._envelopes = [envelope * (peak / own) for envelope, own in zip(envelopes, peaks, strict=True)]
        # A peak has the room's echo in it, and a first sound does not.
        self.threshold: float = (
            levels.SUPPORT_FRACTION**2 * peak * self._direct_share * levels.power_of(_THRESHOLD_BIAS_DB)
        )

    def of(self, utterance: Span) -> Onset:
        time_s, doubts_s = self.estimate(utterance)
        bound_s = float(doubts_s @ ending_model.fitted().onset_bound_factors)
        return Onset(time_s, max(bound_s, _MASKED_BOUND_S) if self._over_gate_db(time_s) < _MASKED_DB else bound_s)

    def _over_gate_db(self, onset_s: float) -> float:
        """The reply's peak, over the most that could have hidden a sound just before `onset_s`."""
        gate = self._activity.gate[Span(onset_s - LOOK_BACK_S, onset_s + levels.ENVELOPE_S).indices(STFT_32MS.per_s)]
        return levels.power_db(self._peak) - levels.power_db(gate.max(initial=0))

    def estimate(self, utterance: Span) -> tuple[float, Array]:
        """Where the envelope reaches the threshold on its way into `utterance`, and the signs of doubt in seconds."""
        activity = self._activity
        after_other_sound = all(sound.start_s != utterance.start_s for sound in activity.sounds)
        back_s = 0 if after_other_sound else LOOK_BACK_S
        window = Span(utterance.start_s - back_s, min(utterance.end_s, utterance.start_s + 1)).indices()
        envelopes = [one[window.start - self._first : window.stop - self._first] for one in self._envelopes]
        frames = (window.start + np.arange(len(envelopes[0]))) // STFT_32MS.hop
        noise, floor = activity.noise[frames[0] : frames[-1] + 1].sum(axis=1)[frames - frames[0]], activity.floor.sum()
        least = _RESIDUAL_ECHO_SHARE * (noise - floor) + _FLOOR_SHARE * floor
        anchor = min(utterance.indices().start - window.start, len(frames) - 1)
        bridge_s = levels.ENVELOPE_S if activity.bystander.any() else _CLOSURE_S

        def crossing(envelope: Array, shift_db: float = 0) -> int:
            threshold = max(self.threshold * levels.power_of(shift_db), 2 * envelope[0] * after_other_sound)
            above = envelope >= np.maximum(threshold, least)
            inside = anchor + int(np.argmax(above[anchor:]))
            stretches = levels.runs(above, round(bridge_s * RATE_HZ))
            start = next((start for start, stop in stretches if start <= inside < stop), inside)
            # A blip apart from the rest, where our own sound is loud, is residual echo.
            strong = above & (envelope > _BLIP_OVER_NOISE * least)
            for begin, stop in levels.runs(above[start:inside]):
                if start + stop == inside or strong[start + begin : start + stop].any():
                    return start + begin
            return inside

        best, *others = map(crossing, envelopes)
        # Where the colourings disagree a little, the truth lies between them. Where much, with one of them.
        best += int(np.clip(np.mean(others) - best, -_N_ENVELOPE / 2, _N_ENVELOPE / 2))
        others += [
            crossing(envelopes[0], db) for db in (-_THRESHOLD_DOUBT_DB, _THRESHOLD_DOUBT_DB + self._path.compression_db)
        ]
        # A soft first sound that was taken for residual echo may have been the subject's after all.
        lead = slice(max(best - round(_CLOSURE_S * RATE_HZ), 0), best)
        doubted = envelopes[0][lead] > np.maximum(2 * self.threshold, least[lead] / 4)
        if doubted.any() and not (after_other_sound or activity.bystander.any()):
            others.append(lead.start + int(doubted.argmax()))
        if activity.bystander.any():
            best, others = self._beside_bystander(envelopes[0], frames, best, anchor), [best, *others]
        time_s = (window.start + best) / RATE_HZ
        # Noise over the threshold may hide a soft first sound, as may the sound that came before.
        hidden = max(noise[max(best - _N_ENVELOPE, 0) : best + 1].max() / 2, envelopes[0][0] * after_other_sound)
        return time_s, np.array(
            [
                _LEAST_DOUBT_S,
                self._path.smear_s(self._direct_share),
                max(abs(other - best) for other in others) / RATE_HZ,
                _CLOSURE_S / 2 * (hidden > self.threshold * levels.power_of(_THRESHOLD_DOUBT_DB)),
                LOOK_BACK_S * np.clip(1 - self._over_gate_db(time_s) / _CLEAR_DB, 0, 1) ** 2,
            ]
        )

    def _beside_bystander(self, envelope: Array, frames: Array, crossing: int, anchor: int) -> int:
        """A crossing counts only if something that the bystander never does follows it closely."""
        powers = smooth_power(self._activity.powers[frames[0] : frames[-1] + 1], 1, 9)
        beyond = np.maximum(powers - BYSTANDER_MARGIN * self._activity.bystander, 0).sum(axis=1)
        distinct = beyond[frames - frames[0]] >= self.threshold
        distinct[anchor:] = True
        sure = crossing + int(np.argmax(distinct[crossing:]))
        if sure - crossing <= _UNCLAIMED_LEAD_S * RATE_HZ:
            # The bystander's power adds to the subject's, and would bring the crossing early.
            before = envelope[max(crossing - 2 * _N_ENVELOPE, 0) : crossing + 1].mean()
            return crossing + int(np.argmax(envelope[crossing:] >= self.threshold + before))
        before = envelope[max(sure - 2 * _N_ENVELOPE, 0) : sure - _N_ENVELOPE].max()
        low = envelope[: sure + _N_ENVELOPE // 2] <= before + max(self.threshold, before / 2)
        return int(np.flatnonzero(low)[-1])
