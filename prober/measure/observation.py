"""The second stage of measuring a take: finds what the subject did, and when."""

from dataclasses import dataclass, replace

import numpy as np

from prober.audio import levels
from prober.audio.sound import RATE_HZ, Span
from prober.config.room import SOUND_M_PER_S
from prober.errors import RigError
from prober.measure import faults
from prober.measure.activity import InterferenceModel, Spectrogram, find_activity
from prober.measure.calibration import Calibration
from prober.measure.echo_cancel import echo_removed_db
from prober.measure.live_prompt import Chooser, find_live_prompt
from prober.measure.loud_sounds import LoudSound, find_loud_sounds
from prober.measure.replies import SubjectSpeech, residual_bound_s, time_speech
from prober.measure.reverb_model import ReverbModel
from prober.measure.separation import Separation
from prober.measure.voice import Voice, attribute, newcomer_dbfs
from prober.outcomes import Reason

_SHORTEST_PAUSE_S = 0.2  # that any assistant takes for the end of a turn


@dataclass(frozen=True)
class Observation:
    """What happened in a take, in seconds from its start, at the subject's place."""

    duration_s: float
    prompt: Span
    prompt_found: bool  # a person's may not be
    prompt_bound_s: float
    cue: Span | None
    prompt_pauses_s: list[float]  # when each pause inside the prompt began
    speech: SubjectSpeech
    loud_sounds: list[LoudSound]
    first_sound_s: float | None  # of anything that was not ours, speech or not
    unattributed: list[Span]  # speech that may be the subject's
    unheard: list[Span]  # where the subject would not have been noticed, as in all the time after the take
    voice: Voice | None  # the loudest
    contested: bool  # knowing the subject's voice better could change who said what
    common_bound_s: float  # the error that clock, geometry and residual echo add to any interval
    device_delay_s: float
    drift_ppm: float
    gains_db: dict[int, float]  # by output channel: how much louder than asked its sound arrived
    volume_changes_db: dict[int, float]  # the same before the prober corrected it
    echo_removed_db: float | None
    path_change_db: float | None  # of the talker's echo path since the calibration, against that path
    floor_change_db: float | None  # since the calibration; None while others make sound


def single_talk_span(prompt: Span) -> Span:
    """Where our sound is loud and the subject has least reason to speak."""
    return Span(prompt.start_s, prompt.start_s + float(np.clip(prompt.duration_s, 1.0, 4.0)))


def _pauses_s(separation: Separation) -> list[float]:
    """A background on the prompt's loudspeaker may fill them."""
    prompt, channels = separation.prompt, separation.notes.channels
    played = separation.cancelled.played.get(channels[0] if channels else 0)
    if played is None or not prompt.duration_s:
        return []
    spoken = levels.runs(levels.support(played[prompt.indices()]), round(_SHORTEST_PAUSE_S * RATE_HZ))
    return [prompt.start_s + stop / RATE_HZ for _, stop in spoken[:-1]]


def observe(
    separation: Separation,
    calibration: Calibration,
    quiet_s: float,
    known: Voice | None,
    live: tuple[float, Chooser] | None = None,
) -> Observation:
    """Raises `RigError` when the take proves nothing. `known` is the subject's voice from other takes.

    For a prompt that a person spoke, `live` is the length of its clip, and what recognises its words.
    """
    notes, cancelled, prompt = separation.notes, separation.cancelled, separation.prompt
    geometry, gains_db = calibration.geometry, separation.gains_db
    spectrogram = Spectrogram(cancelled.residual, cancelled.echo, cancelled.track.jumps)
    interference = spectrogram.learn(InterferenceModel(bystander_dbfs=notes.bystander_dbfs), single_talk_span(prompt))
    activity = find_activity(spectrogram, interference, notes.markers[0].end_s)
    if notes.bystander_dbfs is None and (gate_dbfs := newcomer_dbfs(activity.utterances, known, prompt.end_s)):
        interference = replace(interference, bystander_dbfs=gate_dbfs)
        activity = find_activity(spectrogram, interference, notes.markers[0].end_s)
    removed_db = echo_removed_db(cancelled, activity.sounds)
    floor_dbfs = min(faults.quietest_dbfs(cancelled.residual), levels.power_db(spectrogram.floor.sum()))
    floor_change_db = faults.floor_change_db(floor_dbfs, calibration.floor_dbfs)
    later_s = [calibration.later_s(channel) for channel in notes.channels or (calibration.wiring.talker,) * 2]
    person = live and find_live_prompt(activity, live[0], calibration.subject_path, live[1])
    if person:
        prompt, later_s[0] = person.span, 0.0
        sounds_after = [span for span in activity.sounds if span.start_s > prompt.end_s]
        activity = replace(activity, utterances=activity.utterances[person.n_utterances :], sounds=sounds_after)
    listened = Span(prompt.end_s, cancelled.duration_s)
    voices = attribute(activity, known, listened, interference.bystander_dbfs)
    loud_sounds = find_loud_sounds(activity, [*(one.span for one in voices.subject), *voices.unattributed])
    path, back_s = calibration.subject_path, -geometry.from_subject_s
    if separation.tap:
        activity = separation.tap
        if voices.subject and not activity.utterances:
            raise RigError(Reason.EXTRA_INPUT_SILENT, "The microphone heard a reply, and the subject's tap did not.")
        voices = replace(voices, subject=activity.utterances, unattributed=[], audible=True)
        path, back_s = ReverbModel.of_cable(), 0.0
    speech = time_speech(activity, voices.subject, quiet_s, path, back_s)
    sounds = [span.start_s + back_s for span in activity.sounds if span.start_s > prompt.start_s]
    clock = cancelled.track.clock
    # A small loss of samples passes for drift, so drift that the calibration did not show counts as error.
    unexplained_s = abs(clock.drift_ppm - calibration.drift_ppm) * 1e-6 * cancelled.duration_s
    # From beside the talker's loudspeaker, it is not known how far another one is from the subject.
    if geometry.beside == "loudspeaker" and any(later_s):
        unexplained_s += max(map(abs, later_s)) + geometry.distance_m / SOUND_M_PER_S
    room_alone = not (notes.live_background or notes.never_silent) and interference.bystander_dbfs is None
    return Observation(
        duration_s=cancelled.duration_s,
        prompt=prompt.shifted(geometry.to_subject_s + later_s[0]),
        prompt_found=not live or bool(person),
        prompt_bound_s=person.bound_s if person else 0.0,
        cue=notes.cue.shifted(geometry.to_subject_s + later_s[1]) if notes.cue else None,
        prompt_pauses_s=[at_s + geometry.to_subject_s for at_s in _pauses_s(separation)],
        speech=speech,
        loud_sounds=[replace(sound, span=sound.span.shifted(-geometry.from_subject_s)) for sound in loud_sounds],
        first_sound_s=min(sounds + [part.onset.time_s for part in speech.parts[:1]], default=None),
        unattributed=[span.shifted(back_s) for span in voices.unattributed],
        unheard=[Span(listened.end_s if voices.audible else listened.start_s, np.inf).shifted(back_s)],
        voice=voices.loudest,
        contested=voices.contested,
        # The room file gives the microphone's gap, but not its direction.
        common_bound_s=geometry.gap_m / SOUND_M_PER_S
        + cancelled.track.unsteadiness_s
        + unexplained_s
        + residual_bound_s(removed_db),
        device_delay_s=separation.device_delay_s,
        drift_ppm=clock.drift_ppm,
        gains_db={channel: gain_db + notes.trims_db.get(channel, 0.0) for channel, gain_db in gains_db.items()},
        volume_changes_db=gains_db,
        echo_removed_db=removed_db,
        path_change_db=separation.path_change_db,
        floor_change_db=floor_change_db if room_alone else None,
    )
