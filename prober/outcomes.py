"""What can happen in a step, how it can end, and every reason why it may not pass."""

from enum import StrEnum


class Outcome(StrEnum):
    PASS = "pass"
    PARTIAL = "partial"
    FAIL = "fail"
    UNCERTAIN = "uncertain"
    BLOCKED = "blocked"

    @property
    def failed(self) -> bool:
        return self in (Outcome.FAIL, Outcome.PARTIAL)


class EventKind(StrEnum):
    EARCON = "earcon"
    SOUND = "sound"
    BACKCHANNEL = "backchannel"
    FILLER = "filler"
    ANSWER = "answer"
    DUCK = "duck"
    CUT = "cut"
    FADE = "fade"
    ACKNOWLEDGEMENT = "acknowledgement"
    RESUMPTION = "resumption"
    UNASKED = "unasked"
    OTHER = "other"


class Reason(StrEnum):
    # The subject's doing.
    NO_REPLY = "no_reply"
    LATE_REPLY = "late_reply"
    NO_ANSWER = "no_answer"
    CUE_UNANSWERED = "cue_unanswered"
    WRONG_WORDS = "wrong_words"
    UNWANTED_REPLY = "unwanted_reply"
    STOP_IGNORED = "stop_ignored"
    STOP_TOO_SLOW = "stop_too_slow"
    STOP_DUCKED = "stop_ducked"
    STOP_RESUMED = "stop_resumed"
    UNWANTED_STOP = "unwanted_stop"
    TURN_SPLIT = "turn_split"
    NO_INTERJECTION = "no_interjection"
    EFFECT_MISSING = "effect_missing"
    RUBRIC_FAILED = "rubric_failed"
    # A listener has to decide.
    VOICE_UNCLEAR = "voice_unclear"
    TOO_CLOSE_TO_CALL = "too_close_to_call"
    MAY_HAVE_ENDED = "may_have_ended"
    NOT_TRANSCRIBED = "not_transcribed"
    TURN_UNCLEAR = "turn_unclear"
    PROMPT_UNCLEAR = "prompt_unclear"
    EFFECT_UNCLEAR = "effect_unclear"
    RUBRIC_UNJUDGED = "rubric_unjudged"
    POORLY_HEARD = "poorly_heard"
    WORDS_UNCLEAR = "words_unclear"
    # The step could not show anything.
    NEEDS_NOT_MET = "needs_not_met"
    REPLY_OVER = "reply_over"
    CUE_MISTIMED = "cue_mistimed"
    SUBJECT_BUSY = "subject_busy"
    NOT_RUN = "not_run"
    INTERNAL_ERROR = "internal_error"
    SUBJECT_NOT_READY = "subject_not_ready"
    SETTINGS_DIFFER = "settings_differ"
    HOOK_FAILED = "hook_failed"
    NEEDS_A_PERSON = "needs_a_person"
    # The rig's doing.
    RIG_IN_USE = "rig_in_use"
    DEVICE_MISSING = "device_missing"
    DEVICE_FAILED = "device_failed"
    NO_SOUND_SERVER = "no_sound_server"
    UNSUPPORTED_RATE = "unsupported_rate"
    WRONG_DEVICE = "wrong_device"
    MICROPHONE_DEAD = "microphone_dead"
    MICROPHONE_MUTED = "microphone_muted"
    MICROPHONE_CLIPPING = "microphone_clipping"
    AUTOMATIC_GAIN = "automatic_gain"
    MICROPHONE_PROCESSING = "microphone_processing"
    LOST_SAMPLES = "lost_samples"
    LOUDSPEAKER_UNHEARD = "loudspeaker_unheard"
    LOUDSPEAKER_ASLEEP = "loudspeaker_asleep"
    LOUDSPEAKER_TOO_WEAK = "loudspeaker_too_weak"
    LOUDSPEAKER_MOVED = "loudspeaker_moved"
    VOLUME_CHANGED = "volume_changed"
    ROOM_TOO_LOUD = "room_too_loud"
    EXTRA_INPUT_SILENT = "extra_input_silent"


UNANSWERED = (Reason.NO_REPLY, Reason.LATE_REPLY, Reason.NO_ANSWER)

_NO_PROCESSING = "Turn off microphone processing (voice isolation, noise suppression, echo cancellation)"

REMEDIES = {
    Reason.SUBJECT_BUSY: "Wait until it is free, and run again.",
    Reason.SUBJECT_NOT_READY: "Start the subject, or check subject.state_url in prober.yaml.",
    Reason.SETTINGS_DIFFER: "Change it and declare that, run from a terminal, or add a subject.configure command.",
    Reason.HOOK_FAILED: "Try that command of prober.yaml by hand.",
    Reason.NEEDS_A_PERSON: "Run from a terminal, and follow what it asks.",
    Reason.RIG_IN_USE: "Wait for it, or end the daemon's with `prober service pause`.",
    Reason.DEVICE_MISSING: "Plug it in, or put a name from `prober devices` into the room file.",
    Reason.DEVICE_FAILED: "Check its cable, and close other programs that use it.",
    Reason.NO_SOUND_SERVER: (
        "Start PipeWire or PulseAudio, and run the prober as the user who runs that server, without sudo."
    ),
    Reason.UNSUPPORTED_RATE: (
        "Make it the system's default and name `default` in the room file, or set PA_ALSA_PLUGHW=1. Both resample."
    ),
    Reason.WRONG_DEVICE: (
        "Check the devices and channels in the room file and the system's default devices "
        "(see `prober devices`), or calibrate again."
    ),
    Reason.MICROPHONE_DEAD: (
        "Unmute it and check its cable. On a Mac, open the lid, and allow the terminal under "
        "System Settings > Privacy & Security > Microphone. The daemon needs that permission for its Python."
    ),
    Reason.MICROPHONE_MUTED: "Unmute it, and check its cable, its power and the input volume.",
    Reason.MICROPHONE_CLIPPING: "Lower the input gain or move the microphone back, then calibrate again.",
    Reason.AUTOMATIC_GAIN: "Turn off automatic gain control, and any compressor or limiter in the path.",
    Reason.MICROPHONE_PROCESSING: f"{_NO_PROCESSING} in the system's sound settings.",
    Reason.LOST_SAMPLES: "Close busy programs, use mains power, and avoid USB hubs and Bluetooth.",
    Reason.LOUDSPEAKER_UNHEARD: (
        "Check that the loudspeaker is on and turned up, and that the room file names the right "
        f"devices and channels. If you do hear it: {_NO_PROCESSING.lower()}."
    ),
    Reason.LOUDSPEAKER_ASLEEP: "Use a cable instead of Bluetooth, or turn off the loudspeaker's standby.",
    Reason.LOUDSPEAKER_TOO_WEAK: (
        "Turn the loudspeaker up and calibrate again, or ask for a lower level. "
        f"If it is loud already: {_NO_PROCESSING.lower()}."
    ),
    Reason.LOUDSPEAKER_MOVED: "Put it back, or run `prober calibrate` again.",
    Reason.VOLUME_CHANGED: "Put the volume and the input gain back, or run `prober calibrate` again.",
    Reason.ROOM_TOO_LOUD: "Turn off the noise, or run `prober calibrate` again if it belongs to the room.",
    Reason.EXTRA_INPUT_SILENT: "Check its cable and gain, or remove the channel from the room file.",
}
