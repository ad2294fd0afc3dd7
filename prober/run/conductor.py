"""Plays steps one after another, and cuts a take for each."""

from collections.abc import Callable

from prober.audio.sound import Span
from prober.config.suite import Kind, Timing
from prober.errors import RigError
from prober.measure import faults
from prober.measure.calibration import Calibration
from prober.measure.gains import BACKGROUND_LEAD_S, Gains, Mix
from prober.measure.observation import leak_span
from prober.measure.own_sound import CONTEXT_S
from prober.measure.take import Fault, Notes, Take
from prober.results.plan import PlannedStep
from prober.run.listener import Listener
from prober.run.tape import SETTLE_S, Tape
from prober.stimulus.fixtures import Fixture, Fixtures

_CUE_LOOK_S = 0.3  # between looks while a cue waits for its moment
_TURNED_UP_GAIN = 2.0  # a background this much over its calibration is silenced at once
_AUDIBLE_WITHIN_S = 0.25  # a reply last heard this recently is still speaking


class Conductor:
    def __init__(self, tape: Tape, calibration: Calibration, gains: Gains, fixtures: Fixtures, timing: Timing) -> None:
        self._tape, self._calibration, self._fixtures, self._timing = tape, calibration, fixtures, timing
        self._listener = Listener(tape, calibration, gains.marker_gain(), gains.loudest_marker_gain())
        self._marker: Span | None = None  # that the last step ended with and the next may start from

    def conduct(self, planned: PlannedStep, mix: Mix, say: Callable[[str], None]) -> Take:
        """A rig fault ends the take early and is noted in it."""
        tape, listener = self._tape, self._listener
        from_s, prompt, cue, fault = tape.now_s, None, None, None
        markers: list[Span] = []
        try:
            markers.append(self._marker or self._open(say))
            self._marker = None
            from_s, clock = markers[0].start_s - CONTEXT_S, listener.clock
            listener.restart(markers[0].end_s)
            faults.check_not_turned_up(listener.gains, self._calibration.wiring.talker)
            say("speaking")
            prompt = self._prompt(planned, mix)
            say("listening")
            listen_until_s = prompt.end_s + planned.timeout_s + self._timing.grace_s
            if planned.step.kind.wants_speech and self._await_speech(listen_until_s, planned):
                listen_until_s = prompt.end_s + self._timing.quiet_s
                if planned.step.cue and (cue := self._cue(self._fixtures.clips[planned.step.cue], mix.cue)):
                    say("interrupted; listening")
                    stops = planned.step.kind is Kind.STOP
                    window_s = self._timing.stop_within_ms / 1000 if stops else self._timing.speaks_on_until_s
                    listen_until_s = cue.end_s + window_s
            markers.append(self._close(listen_until_s))
        except RigError as error:
            fault, clock = Fault(reason=error.reason, finding=error.finding), listener.clock

        origin_s, recording = tape.cut(from_s)
        tape.forget_before((self._marker.start_s if self._marker else tape.now_s) - CONTEXT_S)
        notes = Notes(
            origin_s=origin_s,
            delay_s=clock.counted_from(origin_s).delay_s,
            buffer_s=tape.device.buffer_s,
            markers=tuple(marker.shifted(-origin_s) for marker in markers),
            prompt=prompt and prompt.shifted(-origin_s),
            cue=cue and cue.shifted(-origin_s),
            bystander_dbfs=listener.backdrop.bystander_dbfs,
            glitches_s=recording.glitches_s,
            fault=fault,
        )
        return Take(recording, notes)

    def _open(self, say: Callable[[str], None]) -> Span:
        """Start from nothing: wake the rig, learn who else speaks, and play the first marker."""
        say("waiting for a quiet room")
        self._tape.advance_to(SETTLE_S)
        self._listener.mark(asleep=True)
        wiring = self._calibration.wiring
        if wiring.background != wiring.talker:
            self._listener.try_volume(wiring.background)
        self._listener.survey()
        marker = self._listener.mark()
        self._listener.look()
        return marker

    def _prompt(self, planned: PlannedStep, mix: Mix) -> Span:
        tape, step, wiring = self._tape, planned.step, self._calibration.wiring
        prompt, at_s = Span(tape.now_s, tape.now_s), tape.now_s
        if step.background:
            loop = self._fixtures.backgrounds[step.background]
            tape.loop(loop.samples, wiring.background, mix.background, planned.background_offset)
            at_s += BACKGROUND_LEAD_S
        if step.say:
            clip = self._fixtures.clips[step.say]
            prompt = clip.support.shifted(tape.play(clip.sound.samples, wiring.talker, mix.prompt, at_s).start_s)
        learnt_in = leak_span(prompt)
        self._listener.wait_until_heard(learnt_in.end_s)
        self._listener.look(learn_leak_in=learnt_in)
        if step.background and self._listener.gains.get(wiring.background, 1.0) > _TURNED_UP_GAIN:
            tape.end_loops()
            faults.check_not_turned_up(self._listener.gains, wiring.background)
        return prompt

    def _await_speech(self, until_s: float, planned: PlannedStep) -> bool:
        listener = self._listener
        while not listener.speech and listener.heard_until_s < until_s:
            self._tape.advance(
                min(_CUE_LOOK_S * 2 if planned.step.cue else 1.5, until_s - listener.heard_until_s + 0.01)
            )
            listener.look()
        return bool(listener.speech)

    def _cue(self, clip: Fixture, gain: float) -> Span | None:
        """Play the cue once the reply has run long enough and is still audible. None if it ended first."""
        tape, listener = self._tape, self._listener
        due_s = listener.speech[0].span.start_s + self._timing.cue_after_s - clip.support.start_s
        due_s = max(due_s, tape.clips_end_s)
        # Decide as late as possible: what we hear is a round trip old.
        tape.advance_to(due_s - _CUE_LOOK_S)
        while True:
            listener.look()
            silent_s = listener.heard_until_s - listener.speech[-1].span.end_s
            if silent_s <= _AUDIBLE_WITHIN_S:
                played = tape.play(clip.sound.samples, self._calibration.wiring.talker, gain, due_s)
                return clip.support.shifted(played.start_s)
            if silent_s >= self._timing.quiet_s:
                return None
            tape.advance(_CUE_LOOK_S)

    def _close(self, not_before_s: float) -> Span:
        """Wait for the subject to finish, and play the closing marker."""
        listener, timing = self._listener, self._timing
        give_up_s = not_before_s + timing.max_reply_s
        while True:
            quiet = listener.wait_for_quiet(timing.quiet_s, not_before_s, give_up_s)
            self._tape.end_loops()
            marker = listener.mark()
            listener.look()
            if not quiet:
                return marker
            if not listener.speech or listener.speech[-1].span.end_s < marker.start_s - timing.quiet_s / 2:
                self._marker = marker
                return marker
