"""The second stage of measuring a take: finds what the subject did, and when.

It has no estimator of its own. `activity` finds the sounds, `voice` says whose they are, and
`replies` times the subject's. The times are then moved from the microphone to the subject's place,
so they are wrong by the flight time of any error in the room file's distances.
"""

from dataclasses import dataclass, replace

import numpy as np

from prober.audio import levels
from prober.audio.sound import RATE_HZ, Span
from prober.config.room import SOUND_M_PER_S
from prober.errors import RigError
from prober.measure import faults
from prober.measure.activity import Activity, InterferenceModel, Spectrogram, find_activity
from prober.measure.calibration import Calibration
from prober.measure.cancelled_take import CancelledTake
from prober.measure.echo_cancel import echo_removed_db
from prober.measure.live_prompt import Chooser, find_live_prompt
from prober.measure.loud_sounds import LoudSound, find_loud_sounds
from prober.measure.replies import SubjectSpeech, residual_bound_s, time_speech
from prober.measure.reverb_model import ReverbModel
from prober.measure.voice import Voice, attribute, newcomer_dbfs
from prober.outcomes import Reason

_SHORTEST_PAUSE_S = 0.2  # that any assistant takes for the end of a turn
_SINGLE_TALK_LIMITS_S = (1.0, 4.0)  # the shortest and the longest, from the prompt's start


@dataclass(frozen=True)
class Observation:
    """What happened in a take, in seconds from its start, at the subject's place."""

    duration_s: float
    prompt: Span
    prompt_found: bool  # a person's may not be
    prompt_bound_s: float
    earlier_answer_until_s: float  # speech before this may belong to the step before
    cue: Span | None  # the barge-in utterance
    prompt_pauses_s: list[float]  # when each pause inside the prompt began
    speech: SubjectSpeech
    loud_sounds: list[LoudSound]
    first_sound_s: float | None  # of anything that was not ours, speech or not
    unattributed: list[Span]  # speech that may be the subject's
    unheard: list[Span]  # where the subject would not have been noticed, as after the take's end
    voice: Voice | None  # the loudest
    contested: bool  # knowing the subject's voice better could change who said what
    common_bound_s: float  # the error that clock, geometry and residual echo add to any interval
    device_delay_s: float
    drift_ppm: float
    gains_db: dict[int, float]  # by output channel: how much louder than asked its sound arrived
    volume_changes_db: dict[int, float]  # the same before the prober corrected it
    echo_removed_db: float | None
    path_change_db: float | None  # of the talker's echo path, against the calibrated one
    floor_change_db: float | None  # since the calibration; None while others make sound


def single_talk_span(prompt: Span) -> Span:
    """Returns where our sound is loud and the subject has least reason to speak."""
    duration_s = float(np.clip(prompt.duration_s, *_SINGLE_TALK_LIMITS_S))
    return Span(prompt.start_s, prompt.start_s + duration_s)


def _prompt_pauses_s(take: CancelledTake) -> list[float]:
    """Returns when each pause begins. A background on the prompt's loudspeaker may fill them."""
    prompt, channels = take.prompt, take.notes.channels
    played = take.cancelled.played.get(channels[0] if channels else 0)
    if played is None or not prompt.duration_s:
        return []
    support = levels.support(played[prompt.indices()])
    spoken = levels.runs(support, round(_SHORTEST_PAUSE_S * RATE_HZ))
    return [prompt.start_s + stop / RATE_HZ for _, stop in spoken[:-1]]


def _activity(take: CancelledTake, known: Voice | None) -> tuple[Activity, float | None]:
    """Returns the take's activity, and the gate in dBFS of a known or newly heard bystander."""
    notes, cancelled = take.notes, take.cancelled
    from_s = notes.markers[0].end_s
    spectrogram = Spectrogram(cancelled.residual, cancelled.echo, cancelled.track.jumps)
    interference = InterferenceModel(bystander_dbfs=notes.bystander_dbfs)
    interference = spectrogram.learn(interference, single_talk_span(take.prompt))
    activity = find_activity(spectrogram, interference, from_s)
    if notes.bystander_dbfs is None:
        gate_dbfs = newcomer_dbfs(activity.utterances, known, take.prompt.end_s)
        if gate_dbfs:
            interference = replace(interference, bystander_dbfs=gate_dbfs)
            activity = find_activity(spectrogram, interference, from_s)
    return activity, interference.bystander_dbfs


def _common_bound_s(
    take: CancelledTake, calibration: Calibration, lags_s: list[float], removed_db: float | None
) -> float:
    """`lags_s` say how much later than the talker's the prompt's and the cue's sound arrive."""
    geometry, track = calibration.geometry, take.cancelled.track
    # A small loss of samples passes for drift, so drift that the calibration did not show counts as
    # error.
    new_drift_ppm = abs(track.clock.drift_ppm - calibration.drift_ppm)
    unexplained_s = new_drift_ppm * 1e-6 * take.cancelled.duration_s
    # From beside the talker's loudspeaker, it is not known how far another one is from the subject.
    if geometry.beside == "loudspeaker" and any(lags_s):
        unexplained_s += max(map(abs, lags_s)) + geometry.distance_m / SOUND_M_PER_S
    # The room file gives the microphone's gap, but not its direction.
    gap_s = geometry.gap_m / SOUND_M_PER_S
    return gap_s + track.unsteadiness_s + unexplained_s + residual_bound_s(removed_db)


def observe(
    take: CancelledTake,
    calibration: Calibration,
    quiet_s: float,
    known: Voice | None,
    live: tuple[float, Chooser] | None = None,
) -> Observation:
    """Finds and times the subject's speech and the other sounds in a take.

    Args:
        quiet_s: A silence of this length ends a reply.
        known: The subject's voice, as other takes have shown it.
        live: For a prompt that a person spoke: the length of its clip in seconds, and what
            recognises its words.

    Raises:
        RigError: The take proves nothing, as when the person or the subject's tap was silent.
    """
    notes, cancelled, geometry = take.notes, take.cancelled, calibration.geometry
    activity, bystander_dbfs = _activity(take, known)
    removed_db = echo_removed_db(cancelled, activity.sounds)
    steady_dbfs = levels.power_db(activity.floor.sum())
    floor_dbfs = min(faults.quietest_dbfs(cancelled.residual), steady_dbfs)
    floor_change_db = faults.floor_change_db(floor_dbfs, calibration.floor_dbfs)
    room_alone = not (notes.live_background or notes.never_silent) and bystander_dbfs is None

    prompt, path = take.prompt, calibration.subject_path
    talker = calibration.wiring.talker
    prompt_lag_s, cue_lag_s = map(calibration.later_s, notes.channels or (talker, talker))
    live_prompt = None
    if live:
        clip_s, choose = live
        live_prompt = find_live_prompt(activity, clip_s, path, choose)
    if live_prompt:
        prompt = live_prompt.span
        prompt_lag_s = 0.0
        activity = replace(
            activity,
            utterances=activity.utterances[live_prompt.n_utterances :],
            sounds=[span for span in activity.sounds if span.start_s > prompt.end_s],
        )

    listened = Span(prompt.end_s, cancelled.duration_s)
    voices = attribute(activity, known, listened, bystander_dbfs)
    maybe_subject = [*(one.span for one in voices.subject), *voices.unattributed]
    loud_sounds = [
        replace(sound, span=sound.span.shifted(-geometry.from_subject_s))
        for sound in find_loud_sounds(activity, maybe_subject)
    ]

    shift_s = -geometry.from_subject_s  # from when a sound was recorded to when it left the subject
    if take.tap:
        activity = take.tap
        if voices.subject and not activity.utterances:
            finding = "The microphone heard a reply, and the subject's tap did not."
            raise RigError(Reason.EXTRA_INPUT_SILENT, finding)
        voices = replace(voices, subject=activity.utterances, unattributed=[], audible=True)
        path = ReverbModel.of_cable()
        shift_s = 0.0
    speech = time_speech(activity, voices.subject, quiet_s, path, shift_s)
    starts_s = [span.start_s + shift_s for span in activity.sounds if span.start_s > prompt.start_s]
    if speech.parts:
        starts_s.append(speech.parts[0].onset.time_s)
    unheard_from_s = listened.end_s if voices.audible else listened.start_s

    return Observation(
        duration_s=cancelled.duration_s,
        prompt=prompt.shifted(geometry.to_subject_s + prompt_lag_s),
        prompt_found=not live or bool(live_prompt),
        prompt_bound_s=live_prompt.bound_s if live_prompt else 0.0,
        earlier_answer_until_s=notes.earlier_answer_until_s + shift_s,
        cue=notes.cue.shifted(geometry.to_subject_s + cue_lag_s) if notes.cue else None,
        prompt_pauses_s=[at_s + geometry.to_subject_s for at_s in _prompt_pauses_s(take)],
        speech=speech,
        loud_sounds=loud_sounds,
        first_sound_s=min(starts_s, default=None),
        unattributed=[span.shifted(shift_s) for span in voices.unattributed],
        unheard=[Span(unheard_from_s, np.inf).shifted(shift_s)],
        voice=voices.loudest,
        contested=voices.contested,
        common_bound_s=_common_bound_s(take, calibration, [prompt_lag_s, cue_lag_s], removed_db),
        device_delay_s=take.device_delay_s,
        drift_ppm=cancelled.track.clock.drift_ppm,
        gains_db={
            channel: gain_db + notes.trims_db.get(channel, 0.0)
            for channel, gain_db in take.gains_db.items()
        },
        volume_changes_db=take.gains_db,
        echo_removed_db=removed_db,
        path_change_db=take.path_change_db,
        floor_change_db=floor_change_db if room_alone else None,
    )
