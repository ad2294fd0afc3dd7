"""Sorts the sounds of a recording into speech and tones, which are chimes or music.

Method: `tones` proposes stretches whose partials hold their frequencies, and those that are no held
vowel are split off. Silero VAD says of what is left whether it is speech. The rules around Silero
are this project's own heuristic, and no script fits their numbers.

Singing, or music with no steady notes, can pass for speech. So can an earcon that speech follows
within about 0.1 s.
"""

from dataclasses import dataclass

import numpy as np

from prober.audio import levels
from prober.audio.sound import RATE_HZ, Array, Samples16k, Span, joined
from prober.measure import silero, tones
from prober.measure.spectra import STFT_32MS

CONTINUES_WITHIN_S = 2.0  # a sound this soon after speech may be the same speaker going on
_PER_S = STFT_32MS.per_s

# How Silero is given a sound.
_SILERO_PEAK = 0.2  # the RMS to which the loudest moment is scaled
_SILERO_PIECE_S = 3.0  # its state drifts in noise, so it starts afresh this often
_SILERO_RUN_UP_S = 0.2  # of the sound before each piece
_SILERO_LAG_S = 0.15  # it is this late at most in noticing anything of speech

# What is speech, by Silero's probability.
_MIN_SPEECH_S = 0.12  # the shortest word
_SURE = 0.6
_MIN_SURE_FRAMES = _MIN_SPEECH_S * _PER_S * 0.75  # in a sound: most of the shortest word
_MIN_SURE_FRAMES_IN_UTTERANCE = _MIN_SURE_FRAMES / 2
_POSSIBLE = 0.15  # an utterance reaches as far as the probability is over this
# Without enough sure frames, a long sound is doubtful speech if this share of it is over this.
_DOUBTFUL_SHARE, _DOUBTFUL = 1 / 3, _SURE / 2
_DECAY_S = 0.7  # after its last sure window, a sound may ring on this long and still be that speech
_DIP_AFTER_NOTICED_S = 0.05  # the dip before speech is looked for until this long after Silero

# Half a syllable, as a barge-in leaves behind.
_CONTEXT_S = 0.5  # of earlier speech, with which Silero hears it
# Of a word that was cut just after a pause, Silero hears too little even so. It is speech if it
# comes this soon, is this short, and is no more than this much louder than the speech before.
_SENTENCE_GAP_S, _CUT_WORD_S, _LOUDER_WORD_DB = 0.6, 0.3, 3.0
# Most of a voice lies this far under its peak, or further. While the residual echo hides that
# much, nobody can tell whether it paused, so that time does not count towards the gap.
_VOICE_UNDER_PEAK_DB = 10.0

# A tone or a held vowel.
_LONGEST_VOWEL_S = 0.8  # with its reverberation
_STEADIER_THAN_A_VOICE = 0.88  # the persistence of a held vowel is 0.6 to 0.85
_STEADINESS_NEEDS_S = 2 * _MIN_SPEECH_S  # the persistence of a shorter stretch is not used
_STEADINESS_DOUBT = 0.05  # speech has a Silero mean of at least its persistence, less this
# Silero's mean for a held vowel alone is 0.6 to 0.95, and for a chime or music under 0.45.
_HELD_VOWEL = 0.55
# Partials that persist for longer than this are music, which Silero gives up to 0.7, or a monotone
# voice, which gets about 0.9.
_LONGEST_HELD_S = 1.5
_MONOTONE_VOICE = 0.75
_TONE_END_DOUBT_S = 0.1  # speech may begin this long before a tone seems to end

# An earcon just before speech.
_LONGEST_EARCON_S = 1.2
_DEEP_DIP = 10 ** (25 / 10)  # in power: the dip that must part it from the speech
_FIRST_WORD = 0.73  # Silero gives a first word alone more than this


@dataclass(frozen=True)
class Utterance:
    """A stretch of anybody's speech, roughly timed."""

    span: Span  # good to about 0.1 s, and with the room's decay
    peak_dbfs: float
    sure: bool = True  # that it is speech; a very reverberant voice and some music leave doubt
    speech_share: float = 1.0  # Silero's mean probability over its loud frames


def _probabilities(samples: Samples16k, span: Span, peak_power: float) -> Array:
    """Returns Silero's probability of speech for each `STFT_32MS` frame of `span`."""
    n_run_up_windows = round(_SILERO_RUN_UP_S * RATE_HZ / silero.WINDOW)
    n_piece_windows = round(_SILERO_PIECE_S * RATE_HZ / silero.WINDOW)
    n_run_up, n_piece = n_run_up_windows * silero.WINDOW, n_piece_windows * silero.WINDOW
    gain = _SILERO_PEAK / np.sqrt(peak_power)
    wanted = span.indices()
    by_piece = []
    for start in range(wanted.start, wanted.stop, n_piece):
        piece = samples[max(start - n_run_up, 0) : min(start + n_piece, wanted.stop)] * gain
        n_after = n_run_up if len(piece) <= n_run_up else 0
        piece = np.pad(piece, (max(n_run_up - start, 0), n_after))
        by_piece.append(silero.speech_probability(piece)[n_run_up_windows:][:n_piece_windows])
    return np.repeat(np.concatenate(by_piece), silero.WINDOW // STFT_32MS.hop)


@dataclass(frozen=True)
class SpeechFinder:
    """Finds the speech and the tones in one recording."""

    samples: Samples16k  # as Silero is to hear them
    level: Array  # (`STFT_32MS` frames,): their power with noise and residual echo masked
    echo_gate: Array  # (frames,): the power under which the residual echo hides a sound

    def find(self, sounds: list[Span]) -> tuple[list[Span], list[Utterance]]:
        """Returns the tones and the utterances in `sounds`, each of which is unbroken."""
        all_tones: list[Span] = []
        utterances: list[Utterance] = []
        for sound in sounds:
            sound_tones = self._tones_in(sound)
            all_tones += sound_tones
            starts_s = [sound.start_s, *(tone.end_s - _TONE_END_DOUBT_S for tone in sound_tones)]
            ends_s = [*(tone.start_s for tone in sound_tones), sound.end_s]
            for piece in map(Span, starts_s, ends_s):
                if piece == sound or piece.duration_s >= _MIN_SPEECH_S + _TONE_END_DOUBT_S:
                    before = utterances[-1] if utterances else None
                    after_tone = piece.start_s > sound.start_s
                    utterances += self._speech_in(piece, before, after_tone)
        return all_tones, utterances

    def _peak(self, span: Span) -> float:
        return float(self.level[span.indices(_PER_S)].max(initial=levels.SILENCE_POWER))

    def _probabilities_alone(self, span: Span) -> Array:
        """Returns Silero's probabilities for `span` when it hears nothing around it."""
        alone = self.samples[span.indices()]
        return _probabilities(alone, Span(0, span.duration_s), self._peak(span))

    def _tones_in(self, sound: Span) -> list[Span]:
        persistent = tones.persistent_spans(self.samples, sound)
        found = [span for span in persistent if self._is_tone(span, sound)]
        found += tones.ringing_spans(self.samples, sound)
        found += self._leading_earcon(sound)
        return joined(found, 0)

    def _leading_earcon(self, sound: Span) -> list[Span]:
        """Finds short notes just before speech, which Silero takes for the speech's first word."""
        # On the samples and not on the masked level, so that in noise, where Silero doubts speech
        # too, no dip is deep.
        opening = Span(sound.start_s, min(sound.start_s + _LONGEST_EARCON_S, sound.end_s))
        envelope = levels.moving_power(self.samples[opening.indices()], levels.ENVELOPE_S)
        level = envelope[:: STFT_32MS.hop]
        peak_before = np.maximum.accumulate(level)
        peak_after = np.maximum.accumulate(level[::-1])[::-1]
        depths = np.minimum(peak_before, peak_after) / (level + levels.SILENCE_POWER)
        lead = Span(sound.start_s, sound.start_s + int(depths.argmax()) / _PER_S)
        if depths.max() < _DEEP_DIP or lead.duration_s < _MIN_SPEECH_S:
            return []
        if not tones.is_blips(self.samples[lead.indices()]):
            return []
        speech_share = self._utterance(lead, self._probabilities_alone(lead)).speech_share
        return [lead] if speech_share < _FIRST_WORD else []

    def _is_tone(self, span: Span, sound: Span) -> bool:
        """Whether a `span` of `sound` whose partials persist is a tone, and not a held vowel."""
        alone = self.samples[span.indices()]
        steadiness: float | np.floating = 0.0
        if span.duration_s > _STEADINESS_NEEDS_S:
            persistence = tones.persistence(alone)[: -tones.LAG_FRAMES]
            steadiness = np.nanmean(np.r_[persistence, _STEADIER_THAN_A_VOICE])
        if span.duration_s < _LONGEST_VOWEL_S and steadiness < _STEADIER_THAN_A_VOICE:
            follows_sound = span.start_s - sound.start_s > _SILERO_LAG_S
            sound_goes_on = sound.end_s - span.end_s > _DECAY_S
            if (follows_sound and sound_goes_on) or tones.has_voice_pitch(alone):
                return False
            steadiness = 0.0
        # The steadier it is than a vowel, the more of Silero's trust it needs to be speech.
        needed = _MONOTONE_VOICE if span.duration_s > _LONGEST_HELD_S else _HELD_VOWEL
        speech_share = self._probabilities_alone(span).mean()
        return bool(speech_share < needed or speech_share < steadiness - _STEADINESS_DOUBT)

    def _utterance(self, span: Span, probability: Array, sure: bool = True) -> Utterance:
        """`probability` begins where `span` does."""
        level = self.level[span.indices(_PER_S)][: len(probability)]
        loud = STFT_32MS.loud_frames(level)
        share = float(probability[: len(level)][loud].mean()) if len(level) else 0.0
        return Utterance(span, levels.power_db(self._peak(span)), sure, share)

    def _audible_gap_s(self, before: Utterance, sound: Span) -> float:
        """Returns for how long between the two the earlier voice would have been heard."""
        echo_gate = self.echo_gate[Span(before.span.end_s, sound.start_s).indices(_PER_S)]
        is_hidden = echo_gate > levels.power_of(before.peak_dbfs - _VOICE_UNDER_PEAK_DB)
        return sound.start_s - before.span.end_s - int(is_hidden.sum()) / _PER_S

    def _half_a_syllable(self, sound: Span, before: Utterance) -> list[Utterance]:
        """Returns `sound` as an utterance if it is speech to one who has heard what came before."""
        utterance = Utterance(sound, levels.power_db(self._peak(sound)))
        if (
            self._audible_gap_s(before, sound) < _SENTENCE_GAP_S
            and sound.duration_s < _CUT_WORD_S
            and utterance.peak_dbfs <= before.peak_dbfs + _LOUDER_WORD_DB
        ):
            return [utterance]
        context_start_s = max(before.span.start_s, before.span.end_s - _CONTEXT_S)
        with_context = Span(context_start_s, sound.end_s + _SILERO_LAG_S)
        peak_power = max(self._peak(sound), levels.power_of(before.peak_dbfs))
        probability = _probabilities(self.samples, with_context, peak_power)
        n_frames = round((sound.duration_s + _SILERO_LAG_S) * _PER_S)
        if probability[-n_frames:].max() <= _SURE:
            return []
        return [utterance]

    def _speech_in(
        self, sound: Span, before: Utterance | None, after_tone: bool
    ) -> list[Utterance]:
        """Returns the utterances in a sound without tones. `before` is the last one so far."""
        with_lag = Span(sound.start_s, sound.end_s + _SILERO_LAG_S)
        probability = _probabilities(self.samples, with_lag, self._peak(sound))
        n_sure = np.count_nonzero(probability > _SURE)
        if sound.duration_s >= _MIN_SPEECH_S and n_sure >= _MIN_SURE_FRAMES:
            return self._sure_speech_in(sound, probability, after_tone)
        if sound.duration_s >= _DECAY_S:
            if np.mean(probability > _DOUBTFUL) > _DOUBTFUL_SHARE:
                return [self._utterance(sound, probability, sure=False)]
        elif before and sound.start_s - before.span.end_s < CONTINUES_WITHIN_S and not after_tone:
            return self._half_a_syllable(sound, before)
        return []

    def _sure_speech_in(self, sound: Span, probability: Array, after_tone: bool) -> list[Utterance]:
        """Returns what Silero noticed, drawn out to the edges of `sound` where those are near."""
        found = []
        for start, stop in levels.runs(probability > _POSSIBLE, round(_DECAY_S * _PER_S)):
            if np.count_nonzero(probability[start:stop] > _SURE) < _MIN_SURE_FRAMES_IN_UTTERANCE:
                continue
            noticed = Span(start / _PER_S, stop / _PER_S).shifted(sound.start_s)
            start_s = sound.start_s
            if after_tone or noticed.start_s - sound.start_s > _SILERO_LAG_S:
                start_s = self._dip_s(noticed.start_s, sound.start_s)
            end_s = sound.end_s if sound.end_s - noticed.end_s <= _DECAY_S else noticed.end_s
            if end_s > start_s:
                n_before = round((start_s - sound.start_s) * _PER_S)
                found.append(self._utterance(Span(start_s, end_s), probability[n_before:]))
        return found

    def _dip_s(self, noticed_s: float, earliest_s: float) -> float:
        """Returns where a chime or a noise gives way to speech that Silero noticed at that time."""
        start_s = max(noticed_s - _SILERO_LAG_S, earliest_s)
        end_s = max(noticed_s + _DIP_AFTER_NOTICED_S, earliest_s + 2 * _TONE_END_DOUBT_S)
        frames = Span(start_s, end_s).indices(_PER_S)
        level = self.level[frames]
        return int(frames.start + (level.argmin() if len(level) else 0)) / _PER_S
