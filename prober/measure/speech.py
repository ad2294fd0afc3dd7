"""Which parts of a recording's sounds are speech, by Silero's opinion, and which are chimes or music."""

from dataclasses import dataclass

import numpy as np

from prober.audio import levels
from prober.audio.sound import RATE_HZ, Array, Span, joined
from prober.measure import silero
from prober.measure.spectra import STFT_32MS
from prober.measure.tones import LAG_FRAMES, has_voice_pitch, is_blips, persistence, persistent_spans, ringing_spans

CONTINUES_WITHIN_S = 2.0  # a sound this soon after speech may be the same speaker going on
_PER_S = STFT_32MS.per_s
_MIN_SPEECH_S = 0.12  # the shortest word
_SILERO_PEAK = 0.2  # the RMS of the loudest moment, as Silero gets it
_SILERO_SURE, _SILERO_MAYBE = 0.6, 0.15
_SILERO_PIECE_S, _SILERO_RUN_UP_S = 3.0, 0.2
_SPEECH_SLACK_S = 0.15  # Silero is this late at most in noticing anything of speech
_DECAY_S = 0.7  # after its last sure window, a sound may ring on this long and still be that speech
_CONTEXT_S = 0.5  # of earlier speech, with which Silero hears half a syllable
_HELD_VOWEL = 0.55  # Silero's mean for a held vowel alone is 0.6 to 0.95, and for a chime or music under 0.45
# Partials that persist for longer are music, which Silero gives up to 0.7, or a monotone voice, which gets about 0.9.
_LONGEST_HELD_S, _A_MONOTONE_VOICE = 1.5, 0.75
_LONGEST_VOWEL_S = 0.8  # with its reverberation
_STEADIER_THAN_A_VOICE, _STEADINESS_DOUBT = 0.88, 0.05  # the persistence of a held vowel is 0.6 to 0.85
_TONE_END_DOUBT_S = 0.1
_LONGEST_LEAD_S, _DEEP_DIP = 1.2, 10 ** (25 / 10)
_A_FIRST_WORD = 0.73  # Silero gives a first word alone more than this
_SENTENCE_GAP_S, _CUT_WORD_S, _LOUDER_WORD_DB = 0.6, 0.3, 3.0


@dataclass(frozen=True)
class Utterance:
    span: Span  # good to about 0.1 s, and with the room's decay
    peak_dbfs: float
    sure: bool = True  # that it is speech; a very reverberant voice and some music leave doubt
    speech_share: float = 1.0  # Silero's mean probability over its loud frames


def _probabilities(samples: Array, span: Span, peak: float) -> Array:
    """Silero's opinion of `span`, for each `STFT_32MS` frame.

    Its state drifts over minutes of noise until it misses speech, so it starts afresh for every sound.
    """
    opinions = []
    n_run_up = round(_SILERO_RUN_UP_S * RATE_HZ / silero.WINDOW) * silero.WINDOW
    n_piece = round(_SILERO_PIECE_S * RATE_HZ / silero.WINDOW) * silero.WINDOW
    wanted = span.indices()
    for start in range(wanted.start, wanted.stop, n_piece):
        piece = samples[max(start - n_run_up, 0) : min(start + n_piece, wanted.stop)] * (_SILERO_PEAK / np.sqrt(peak))
        piece = np.pad(piece, (max(n_run_up - start, 0), n_run_up * (len(piece) <= n_run_up)))
        opinions.append(silero.speech_probability(piece)[n_run_up // silero.WINDOW :][: n_piece // silero.WINDOW])
    return np.repeat(np.concatenate(opinions), silero.WINDOW // STFT_32MS.hop)


@dataclass(frozen=True)
class SpeechFinder:
    samples: Array  # 16 kHz, as Silero is to hear them
    level: Array  # their power with noise and residual echo masked, in `STFT_32MS` frames

    def find(self, sounds: list[Span]) -> tuple[list[Span], list[Utterance]]:
        """The tones and the utterances in unbroken `sounds`."""
        tones: list[Span] = []
        utterances: list[Utterance] = []
        for sound in sounds:
            own = [span for span in persistent_spans(self.samples, sound) if self._is_tone(span, sound)]
            own = joined([*own, *ringing_spans(self.samples, sound), *self._leading_blips(sound)], 0)
            starts_s = [sound.start_s, *(tone.end_s - _TONE_END_DOUBT_S for tone in own)]
            ends_s = [*(tone.start_s for tone in own), sound.end_s]
            for piece in map(Span, starts_s, ends_s):
                if piece == sound or piece.duration_s >= _MIN_SPEECH_S + _TONE_END_DOUBT_S:
                    before = utterances[-1] if utterances else None
                    utterances += self._speech_in(piece, before, after_tone=piece.start_s > sound.start_s)
            tones += own
        return tones, utterances

    def _peak(self, span: Span) -> float:
        return float(self.level[span.indices(_PER_S)].max(initial=levels.SILENCE_POWER))

    def _leading_blips(self, sound: Span) -> list[Span]:
        """An earcon of short notes and a swish, just before speech. Silero takes it for that speech's first word."""
        # On the samples and not on the masked level, so that in noise, where Silero doubts speech too, no dip is deep.
        first = Span(sound.start_s, min(sound.start_s + _LONGEST_LEAD_S, sound.end_s))
        level = levels.moving_power(self.samples[first.indices()], levels.ENVELOPE_S)[:: STFT_32MS.hop]
        around = np.minimum(np.maximum.accumulate(level), np.maximum.accumulate(level[::-1])[::-1])
        depths = around / (level + levels.SILENCE_POWER)
        lead = Span(sound.start_s, sound.start_s + int(depths.argmax()) / _PER_S)
        if depths.max() < _DEEP_DIP or lead.duration_s < _MIN_SPEECH_S or not is_blips(self.samples[lead.indices()]):
            return []
        alone = _probabilities(self.samples[lead.indices()], Span(0, lead.duration_s), self._peak(lead))
        return [lead] if self._utterance(lead, alone).speech_share < _A_FIRST_WORD else []

    def _is_tone(self, span: Span, sound: Span) -> bool:
        inside = span.start_s - sound.start_s > _SPEECH_SLACK_S and sound.end_s - span.end_s > _DECAY_S
        alone = self.samples[span.indices()]
        steadiness = (
            np.nanmean(np.r_[persistence(alone)[:-LAG_FRAMES], _STEADIER_THAN_A_VOICE])
            if span.duration_s > 2 * _MIN_SPEECH_S
            else 0
        )
        if span.duration_s < _LONGEST_VOWEL_S and steadiness < _STEADIER_THAN_A_VOICE:
            if inside or has_voice_pitch(alone):
                return False
            steadiness = 0
        # The steadier it is than a vowel, the more of Silero's trust it needs to be speech.
        speechlike = _probabilities(alone, Span(0, span.duration_s), self._peak(span)).mean()
        least = _A_MONOTONE_VOICE if span.duration_s > _LONGEST_HELD_S else _HELD_VOWEL
        return bool(speechlike < max(least, steadiness - _STEADINESS_DOUBT))

    def _utterance(self, span: Span, probability: Array, sure: bool = True) -> Utterance:
        """`probability` begins where `span` does."""
        level = self.level[span.indices(_PER_S)][: len(probability)]
        loud = STFT_32MS.loud_frames(level)
        share = float(probability[: len(level)][loud].mean()) if len(level) else 0.0
        return Utterance(span, levels.power_db(self._peak(span)), sure, share)

    def _half_a_syllable(self, sound: Span, before: Utterance) -> list[Utterance]:
        """As a Stop leaves behind. It is speech only to one who has heard what came before."""
        utterance = Utterance(sound, levels.power_db(self._peak(sound)))
        # Of a word that was cut just after a pause, Silero hears too little even so.
        goes_on = sound.start_s - before.span.end_s < _SENTENCE_GAP_S and sound.duration_s < _CUT_WORD_S
        if goes_on and utterance.peak_dbfs <= before.peak_dbfs + _LOUDER_WORD_DB:
            return [utterance]
        context = Span(max(before.span.start_s, before.span.end_s - _CONTEXT_S), sound.end_s + _SPEECH_SLACK_S)
        probability = _probabilities(self.samples, context, max(self._peak(sound), levels.power_of(before.peak_dbfs)))
        if probability[-round((sound.duration_s + _SPEECH_SLACK_S) * _PER_S) :].max() <= _SILERO_SURE:
            return []
        return [utterance]

    def _speech_in(self, sound: Span, before: Utterance | None, after_tone: bool) -> list[Utterance]:
        probability = _probabilities(
            self.samples, Span(sound.start_s, sound.end_s + _SPEECH_SLACK_S), self._peak(sound)
        )
        n_sure = _MIN_SPEECH_S * _PER_S * 0.75
        if sound.duration_s < _MIN_SPEECH_S or np.count_nonzero(probability > _SILERO_SURE) < n_sure:
            if sound.duration_s >= _DECAY_S:
                maybe = np.mean(probability > _SILERO_SURE / 2) > 1 / 3
                return [self._utterance(sound, probability, sure=False)] if maybe else []
            if before and sound.start_s - before.span.end_s < CONTINUES_WITHIN_S and not after_tone:
                return self._half_a_syllable(sound, before)
            return []

        found = []
        for start, stop in levels.runs(probability > _SILERO_MAYBE, round(_DECAY_S * _PER_S)):
            if np.count_nonzero(probability[start:stop] > _SILERO_SURE) >= n_sure / 2:
                noticed = Span(start / _PER_S, stop / _PER_S).shifted(sound.start_s)
                begins = noticed.start_s - sound.start_s <= _SPEECH_SLACK_S and not after_tone
                start_s = sound.start_s if begins else self._dip_s(noticed.start_s, sound.start_s)
                end_s = sound.end_s if sound.end_s - noticed.end_s <= _DECAY_S else noticed.end_s
                if end_s > start_s:
                    n_before = round((start_s - sound.start_s) * _PER_S)
                    found.append(self._utterance(Span(start_s, end_s), probability[n_before:]))
        return found

    def _dip_s(self, speech_s: float, earliest_s: float) -> float:
        """Where a chime or a noise gives way to the speech that Silero noticed at `speech_s`."""
        start_s = max(speech_s - _SPEECH_SLACK_S, earliest_s)
        frames = Span(start_s, max(speech_s + 0.05, earliest_s + 2 * _TONE_END_DOUBT_S)).indices(_PER_S)
        level = self.level[frames]
        return int(frames.start + (level.argmin() if len(level) else 0)) / _PER_S
