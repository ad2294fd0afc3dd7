"""Measures a take: checks the rig, then finds what the subject did, and when."""

from dataclasses import dataclass, field, replace

import numpy as np

from prober.audio import levels
from prober.audio.sound import Array, Span
from prober.config.room import SOUND_M_PER_S
from prober.errors import RigError
from prober.measure import cables, faults, own_sound
from prober.measure.activity import VOICE_BAND, Activity, Utterance, find_activity, learn_backdrop
from prober.measure.calibration import Calibration
from prober.measure.clock import Clock
from prober.measure.ending import Ending, find_ending
from prober.measure.live_prompt import Chooser, find_live_prompt
from prober.measure.loud_sounds import LoudSound, find_loud_sounds
from prober.measure.onset import Onset, Onsets
from prober.measure.own_sound import Separation
from prober.measure.spectra import SPEECH
from prober.measure.subject_path import SubjectPath
from prober.measure.take import Take
from prober.measure.voice import Voice, attribute, newcomer_dbfs
from prober.outcomes import Reason

_SPEECH_MARGIN_S = 0.25  # around the speech that goes to the transcriber


@dataclass(frozen=True)
class Reply:
    """Speech of the subject with no long silence in it. Times are those at which it left the subject."""

    onset: Onset
    end: Ending
    parts: list[Span]
    speech: Array = field(repr=False)
    speech_start_s: float
    over_noise_db: float  # its loudest moments, over the floor and what subtraction left
    n_dropouts: int  # breaks in mid-word, after which it went on

    @property
    def span(self) -> Span:
        return Span(self.onset.time_s, self.end.time_s)

    def peak_dbfs(self, span: Span) -> float:
        """Of the loudest moment in `span`."""
        inside = self.speech[span.shifted(-self.speech_start_s).indices()]
        return levels.power_db(levels.moving_power(inside, levels.ENVELOPE_S).max(initial=0))


@dataclass(frozen=True)
class Observation:
    """What happened in a take, in seconds from its start, at the subject's place."""

    duration_s: float
    prompt: Span
    prompt_found: bool  # a person's may not be
    prompt_bound_s: float
    cue: Span | None
    replies: list[Reply]
    loud_sounds: list[LoudSound]
    first_sound_s: float | None  # of anything that was not ours, speech or not
    unattributed: list[Span]  # where the subject may have spoken or not, as in all the time after the take
    voice: Voice | None  # the loudest
    contested: bool  # knowing the subject's voice better could change who said what
    common_bound_s: float  # the error that clock and geometry add to any interval
    device_delay_s: float
    drift_ppm: float
    gains_db: dict[int, float]


def _checked(take: Take, calibration: Calibration) -> tuple[Separation, Span, float]:
    """The take's separation, its prompt and the device delay, if the rig was sound throughout."""
    notes, recording = take.notes, take.recording
    assert notes.prompt and notes.markers
    expected = Clock(notes.delay_s, calibration.drift_ppm)
    watched = Span(expected.heard_s(notes.markers[0].start_s), recording.duration_s)
    faults.check_microphone(recording.input(calibration.wiring.microphone, watched), calibration.floor_dbfs)
    separation = own_sound.separate(recording, calibration, expected, notes.markers)
    marker_floor_dbfs = faults.quietest_dbfs(separation.heard[notes.markers[0].indices()])
    bracketed = Span(notes.markers[0].start_s, notes.markers[-1].end_s)
    faults.check_not_muted(separation.heard[bracketed.indices()], min(calibration.floor_dbfs, marker_floor_dbfs))
    faults.check_clock(separation, glitched=any(at_s >= watched.start_s for at_s in recording.glitches_s))
    if min(map(separation.presence, notes.markers)) < faults.MIN_PRESENCE:
        if own_sound.find(recording, calibration, notes.markers[-1]).found:
            raise RigError(Reason.LOST_SAMPLES, "The marker after the step came at another delay.")
        raise RigError(Reason.LOUDSPEAKER_UNHEARD, "The marker after the step was not heard.")
    for what, span in (("prompt", notes.prompt), ("cue", notes.cue)):
        if span and span.duration_s:
            faults.check_played_whole(separation, span, what)
    faults.check_gains(separation, notes.prompt if notes.prompt.duration_s else bracketed)
    if not notes.live_background:
        faults.check_floor(faults.quietest_dbfs(separation.rest), calibration.floor_dbfs)
    clock = separation.fit.clock
    delay_s = clock.delay_s - calibration.geometry.loudspeaker_to_microphone_m / SOUND_M_PER_S
    if calibration.wiring.loopback is not None:
        delay_s = cables.loopback_clock(recording, calibration.wiring, clock, notes.markers).delay_s
    return separation, notes.prompt, delay_s - notes.buffer_s


def leak_span(prompt: Span) -> Span:
    """Where our sound is loud and the subject has least reason to speak."""
    return Span(prompt.start_s, prompt.start_s + float(np.clip(prompt.duration_s, 1.0, 4.0)))


def _grouped(utterances: list[Utterance], quiet_s: float) -> list[list[Utterance]]:
    groups: list[list[Utterance]] = []
    for utterance in utterances:
        if not groups or utterance.span.start_s - groups[-1][-1].span.end_s >= quiet_s:
            groups.append([])
        groups[-1].append(utterance)
    return groups


def _reply(activity: Activity, parts: list[Utterance], path: SubjectPath, back_s: float) -> Reply:
    whole = Span(parts[0].span.start_s, parts[-1].span.end_s)
    onsets = Onsets(activity, whole, path)
    edges = [(onsets.of(part.span), find_ending(activity, part.span, path, onsets.threshold)) for part in parts]
    spoken = Span(edges[0][0].time_s - _SPEECH_MARGIN_S, whole.end_s + _SPEECH_MARGIN_S)
    frames = whole.indices(SPEECH.per_s)
    powers, noise = (x[frames, VOICE_BAND].sum(axis=1) for x in (activity.powers, activity.noise))
    return Reply(
        onset=replace(edges[0][0], time_s=edges[0][0].time_s + back_s),
        end=replace(edges[-1][1], time_s=edges[-1][1].time_s + back_s),
        parts=[Span(start.time_s, max(end.time_s, start.time_s)).shifted(back_s) for start, end in edges],
        speech=activity.rest[spoken.indices()],
        speech_start_s=spoken.start_s + back_s,
        over_noise_db=levels.power_db(np.quantile(powers, 0.95) / np.median(noise)),
        n_dropouts=sum(end.surely_cut for _, end in edges[:-1]),
    )


def observe(
    take: Take, calibration: Calibration, quiet_s: float, known: Voice | None, live: tuple[float, Chooser] | None = None
) -> Observation:
    """Raises `RigError` when the take proves nothing. `known` is the subject's voice from other takes.

    For a prompt that a person spoke, `live` is the length of its clip, and what recognises its words.
    """
    notes, geometry = take.notes, calibration.geometry
    separation, prompt, device_delay_s = _checked(take, calibration)
    backdrop = learn_backdrop(separation, leak_span(prompt), notes.bystander_dbfs)
    activity = find_activity(separation.rest, separation.own, backdrop, notes.markers[0].end_s)
    if backdrop.bystander_dbfs is None and (gate_dbfs := newcomer_dbfs(activity.utterances, known, prompt.end_s)):
        backdrop = replace(backdrop, bystander_dbfs=gate_dbfs)
        activity = find_activity(separation.rest, separation.own, backdrop, notes.markers[0].end_s)
    later_s = [calibration.later_s(channel) for channel in notes.channels or (calibration.wiring.talker,) * 2]
    person = live and find_live_prompt(activity, live[0], calibration.subject_path, live[1])
    if person:
        prompt, later_s[0] = person.span, 0.0
        sounds_after = [span for span in activity.sounds if span.start_s > prompt.end_s]
        activity = replace(activity, utterances=activity.utterances[person.n_utterances :], sounds=sounds_after)
    loud_sounds = find_loud_sounds(activity)
    listened = Span(prompt.end_s, separation.duration_s)
    voices = attribute(activity, known, listened, backdrop.bystander_dbfs)
    path, back_s = calibration.subject_path, -geometry.from_subject_s
    if calibration.wiring.tap is not None:
        activity = cables.tap_activity(take.recording, calibration.wiring, separation.fit.clock, notes.markers[0].end_s)
        if voices.subject and not activity.utterances:
            raise RigError(Reason.EXTRA_INPUT_SILENT, "The microphone heard a reply, and the subject's tap did not.")
        voices = replace(voices, subject=activity.utterances, unattributed=[])
        path, back_s = SubjectPath.of_cable(), 0.0
    replies = [_reply(activity, parts, path, back_s) for parts in _grouped(voices.subject, quiet_s)]
    sounds = [span.start_s + back_s for span in activity.sounds if span.start_s > prompt.start_s]
    clock = separation.fit.clock
    # A small loss of samples passes for drift, so drift that the calibration did not show counts as error.
    unexplained_s = abs(clock.drift_ppm - calibration.drift_ppm) * 1e-6 * separation.duration_s
    # From beside the talker's loudspeaker, it is not known how far another one is from the subject.
    if geometry.beside == "loudspeaker" and any(later_s):
        unexplained_s += max(map(abs, later_s)) + geometry.distance_m / SOUND_M_PER_S
    return Observation(
        duration_s=separation.duration_s,
        prompt=prompt.shifted(geometry.to_subject_s + later_s[0]),
        prompt_found=not live or bool(person),
        prompt_bound_s=person.bound_s if person else 0.0,
        cue=notes.cue.shifted(geometry.to_subject_s + later_s[1]) if notes.cue else None,
        replies=replies,
        loud_sounds=[replace(sound, span=sound.span.shifted(-geometry.from_subject_s)) for sound in loud_sounds],
        first_sound_s=min(sounds + [reply.onset.time_s for reply in replies[:1]], default=None),
        unattributed=[span.shifted(back_s) for span in (*voices.unattributed, Span(listened.end_s, np.inf))],
        voice=voices.loudest,
        contested=voices.contested,
        # The room file gives the microphone's gap, but not its direction.
        common_bound_s=geometry.gap_m / SOUND_M_PER_S + separation.fit.misfit_s + unexplained_s,
        device_delay_s=device_delay_s,
        drift_ppm=clock.drift_ppm,
        gains_db={channel: levels.amplitude_db(gain) for channel, gain in separation.gains.items()},
    )
