"""Plays steps one after another, and cuts a take for each."""

import contextlib
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from prober.audio.sound import Span
from prober.calibration.gains import BACKGROUND_LEAD_S, Gains, Mix
from prober.config.step import Kind, Timing
from prober.errors import RigError
from prober.judge.fillers import fillers_for
from prober.measure import live_prompt
from prober.measure.calibration import Calibration
from prober.measure.echo_delay import CONTEXT_S
from prober.measure.observation import single_talk_span
from prober.measure.take import Fault, Polled, Take, TakeMetadata
from prober.outcomes import Reason
from prober.plan.plan import Plan, PlannedStep
from prober.run.live_monitor import LiveMonitor
from prober.run.operator import Operator
from prober.run.reply_watch import Recogniser, ReplyWatch
from prober.run.stream_scheduler import BLOCK_S, SETTLE_S, StreamScheduler
from prober.sleep import holds_within
from prober.stimulus.fixtures import Fixture, Fixtures

_CUE_LOOK_S = 0.3  # between looks while a cue waits for its moment
_ANSWER_LOOK_S = 1.0
_STALE_WITHIN_S = 4.0  # after a background has ended, a subject whose turn it held open has begun to answer
_AUDIBLE_WITHIN_S = 0.25  # a reply last heard this recently is still speaking
_READING_S, _PERSON_WITHIN_S = 3.0, 15.0  # for a person to read a prompt, and then to begin it
_SILENCING_S = 5.0  # for each way of ending a reply to work
_JUDGED_AFTER_S = 4.0  # how a Stop failed shows in this time after its limit, so nothing may end the reply sooner

T = TypeVar("T")


@dataclass(frozen=True)
class Silencer:
    """The ways to end a reply that runs away, or an alarm."""

    cue: tuple[Fixture, float] | None = None  # with its gain
    command: Callable[[], object] | None = None  # returns at once


def _beside(work: Callable[[], T]) -> Future[T]:
    """In a thread of its own, since the stream must keep running."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class StepRunner:
    def __init__(
        self,
        scheduler: StreamScheduler,
        calibration: Calibration,
        gains: Gains,
        fixtures: Fixtures,
        operator: Operator,
        silencer: Silencer,
        recognise: Recogniser | None = None,
    ) -> None:
        self._recognise = recognise
        self._scheduler, self._calibration, self._fixtures = scheduler, calibration, fixtures
        self._operator, self._silencer = operator, silencer
        self._monitor = LiveMonitor(scheduler, calibration, gains.marker_gain(), gains.loudest_marker_gain())
        self._surveyed = False
        self._marker: Span | None = None  # that the last step ended with and the next may start from

    def run_step(self, plan: Plan, index: int, mix: Mix, say: Callable[[str], None]) -> Take:
        """A rig fault ends the take early and is noted in it."""
        planned = plan.steps[index]
        scheduler, monitor, effect = self._scheduler, self._monitor, planned.step.effect
        was_looping = scheduler.is_looping
        from_s, prompt, cue, fault, cut_short = scheduler.now_s, None, None, None, False
        markers: list[Span] = []
        trims_db: dict[int, float] = {}
        command, held_before, polling = effect and effect.command, False, None
        try:
            if command:
                held_before = self._idle(_beside(lambda: self._operator.holds(command)))
            markers.append(self._marker or self._open(say))
            self._marker, self._surveyed = None, False
            from_s, clock = markers[0].start_s - CONTEXT_S, monitor.clock
            if planned.live_background and monitor.interference.bystander_dbfs is None:
                raise RigError(Reason.NEEDS_A_PERSON, "The television was not heard to speak.")
            monitor.restart(markers[0].end_s)
            monitor.volume.check_not_far_up()
            trims_db = monitor.volume.trims_db(mix.headroom_db)
            mix = self._trimmed(planned, mix)
            say("speaking")
            self._operator.begin(planned)
            prompt = self._prompt(planned, mix)
            asked_s = self._await_person(planned) if planned.step.live else prompt.end_s
            say("listening")
            if command and effect:
                scheduler.advance_to(asked_s)
                polling = _beside(lambda: holds_within(lambda: self._operator.holds(command), effect.within_s))
            watch = ReplyWatch(scheduler, monitor, self._recognise, fillers_for(plan, planned), asked_s)
            cue, listen_until_s, answered = self._await_reply(planned, mix, watch, asked_s, say)
            plays_on = plan.background_plays_on(index)
            if scheduler.is_looping and not (plays_on or answered):
                monitor.wait_for_quiet(0, listen_until_s, listen_until_s)
                scheduler.end_loops()
                listen_until_s = scheduler.now_s + _STALE_WITHIN_S
            ringing = bool(effect and effect.sound_at_s)
            marker, cut_short = self._close(listen_until_s, planned.timing, ringing, plays_on)
            markers.append(marker)
        except RigError as error:
            fault, clock = Fault(reason=error.reason, finding=error.finding), monitor.clock
            self._surveyed = False
            with contextlib.suppress(RigError):
                scheduler.end_loops()

        origin_s, recording = scheduler.cut(from_s)
        scheduler.forget_before((self._marker.start_s if self._marker else scheduler.now_s) - CONTEXT_S)
        polled = None
        if polling and not fault:
            try:
                polled = Polled(held_before=held_before, held=self._idle(polling))
            except RigError as error:
                fault = Fault(reason=error.reason, finding=error.finding)
        notes = TakeMetadata(
            origin_s=origin_s,
            delay_s=clock.counted_from(origin_s).delay_s,
            buffer_s=scheduler.device.buffer_s,
            markers=tuple(marker.shifted(-origin_s) for marker in markers),
            prompt=prompt and prompt.shifted(-origin_s),
            cue=cue and cue.shifted(-origin_s),
            channels=(planned.channel, planned.cue_channel),
            bystander_dbfs=monitor.interference.bystander_dbfs,
            live_background=planned.live_background,
            trims_db=trims_db,
            glitches_s=recording.glitches_s,
            never_silent=was_looping and scheduler.is_looping,
            cut_short=cut_short,
            polled=polled,
            fault=fault,
        )
        return Take(recording, notes)

    def _trimmed(self, planned: PlannedStep, mix: Mix) -> Mix:
        factor = partial(self._monitor.volume.factor, headroom_db=mix.headroom_db)
        background = mix.background * factor(self._calibration.wiring.background)
        return Mix(mix.prompt * factor(planned.channel), mix.cue * factor(planned.cue_channel), background)

    def _idle(self, future: Future[T]) -> T:
        """Keep the device fed, and record nothing, until the future is done."""
        while not future.done():
            self._marker = None
            self._scheduler.advance(BLOCK_S)
            self._scheduler.forget_before(self._scheduler.now_s - CONTEXT_S)
            time.sleep(BLOCK_S / 10)  # a device that is faster than real time would spin
        return future.result()

    def _open(self, say: Callable[[str], None]) -> Span:
        """Start from nothing: wake the rig, learn who else speaks, and play the first marker."""
        if not self._surveyed:
            say("waiting for a quiet room")
            self._scheduler.end_loops()
            self._scheduler.advance_to(SETTLE_S)
            self._monitor.mark(asleep=True)
            for channel in self._calibration.responses.keys() - {self._calibration.wiring.talker}:
                self._monitor.try_volume(channel)
            self._monitor.survey()
        marker = self._monitor.mark()
        self._monitor.restart(marker.start_s)
        self._monitor.look(marker=marker)
        return marker

    def _prompt(self, planned: PlannedStep, mix: Mix) -> Span:
        scheduler, step, wiring = self._scheduler, planned.step, self._calibration.wiring
        prompt, at_s = Span(scheduler.now_s, scheduler.now_s), scheduler.now_s
        if loop := self._fixtures.backgrounds.get(step.background or ""):
            scheduler.loop(loop, wiring.background, mix.background, planned.background_offset)
            at_s += BACKGROUND_LEAD_S
        else:
            scheduler.end_loops()
        if step.prompt and not step.live:
            clip = self._fixtures.clips[step.prompt]
            prompt = clip.support.shifted(scheduler.play(clip.sound.samples, planned.channel, mix.prompt, at_s).start_s)
        self._monitor.learn(single_talk_span(prompt))
        return prompt

    def _await_person(self, planned: PlannedStep) -> float:
        """Returns when the person is surely done. Only the assessment finds out when that really was."""
        self._scheduler.advance(_READING_S)
        self._operator.prompt_talker(planned)
        until_s = self._scheduler.now_s + _PERSON_WITHIN_S
        while not self._monitor.speech:
            if not self._listen(_CUE_LOOK_S, until_s):
                raise RigError(Reason.NEEDS_A_PERSON, "Nobody was heard to say the prompt.")
        done_s = self._monitor.speech[0].span.start_s + live_prompt.SLOWEST * planned.prompt_s
        self._monitor.wait_until_heard(done_s)
        self._monitor.restart(done_s)
        return done_s

    def _await_reply(
        self, planned: PlannedStep, mix: Mix, watch: ReplyWatch, asked_s: float, say: Callable[[str], None]
    ) -> tuple[Span | None, float, bool]:
        """The cue, if one was played; the time until which the take must go on; and whether an answer came."""
        step, timing, cue, answered = planned.step, planned.timing, None, False
        until_s = asked_s + timing.timeout_s + timing.grace_s
        if step.cue:
            cue = self._cue(planned, self._fixtures.clips[step.cue], mix.cue, watch, until_s)
            answered = bool(cue) or watch.answered()
        elif step.kind.wants_speech:
            answered = self._await_answer(partial(watch.answered, bool(step.turn)), watch, until_s, timing)
        if answered:
            until_s = asked_s + timing.quiet_s
        if cue:
            say("interrupted; listening")
            until_s = cue.end_s + (timing.stop_within_ms / 1000 if step.kind is Kind.STOP else timing.speaks_on_until_s)
        if cue and step.cue_answer:
            latest_s = cue.end_s + step.cue_answer.within_s + timing.grace_s
            self._await_answer(partial(watch.answered, from_s=cue.start_s), watch, latest_s, timing)
        if step.effect and step.effect.sound_at_s:
            say("listening for the effect")
            until_s = max(until_s, asked_s + step.effect.sound_at_s + step.effect.within_s + 1)
        return cue, until_s, answered

    def _listen(self, for_s: float, until_s: float) -> bool:
        """One more look, unless all until `until_s` has been heard."""
        if (left_s := until_s - self._monitor.heard_until_s) <= 0:
            return False
        self._scheduler.advance(min(for_s, left_s + 0.01))
        self._monitor.look()
        return True

    def _await_answer(self, answered: Callable[[], bool], watch: ReplyWatch, until_s: float, timing: Timing) -> bool:
        """An answer that was promised is waited for twice as long, so that it cannot fall into the next step."""
        while not answered():
            if not self._listen(_ANSWER_LOOK_S, until_s + timing.timeout_s * watch.promised):
                return False
        return True

    def _cue(self, planned: PlannedStep, clip: Fixture, gain: float, watch: ReplyWatch, until_s: float) -> Span | None:
        """Play the cue once the answer has run long enough and is still audible. None if it ended first."""
        scheduler, monitor, timing = self._scheduler, self._monitor, planned.timing
        while True:
            start_s = watch.answer_start_s()
            silent_s = monitor.heard_until_s - monitor.speech[-1].span.end_s if monitor.speech else math.inf
            if start_s is None:
                latest_s = math.inf if silent_s <= _AUDIBLE_WITHIN_S else until_s + timing.timeout_s * watch.promised
                if not self._listen(2 * _CUE_LOOK_S, latest_s):
                    return None
                continue
            due_s = max(start_s + timing.cue_after_s - clip.support.start_s, scheduler.clips_end_s)
            # Decide as late as possible: what we hear is a round trip old.
            wait_s = due_s - _CUE_LOOK_S - scheduler.now_s
            if wait_s < BLOCK_S and silent_s <= _AUDIBLE_WITHIN_S and not watch.may_be_a_filler():
                return clip.support.shifted(
                    scheduler.play(clip.sound.samples, planned.cue_channel, gain, due_s).start_s
                )
            if silent_s >= timing.quiet_s and (watch.answered() or monitor.heard_until_s >= until_s):
                return None
            self._listen(min(wait_s, _ANSWER_LOOK_S) if wait_s >= BLOCK_S else _CUE_LOOK_S, math.inf)

    def _silence(self, quiet_s: float) -> bool:
        """Say the cue twice, then run the command. Returns whether the room fell quiet."""
        monitor, cue, command = self._monitor, self._silencer.cue, self._silencer.command
        ways: list[Callable[[], Any]] = []
        if cue:
            talker = self._calibration.wiring.talker
            gain = cue[1] * monitor.volume.factor(talker, headroom_db=0)
            ways += [lambda: self._scheduler.play(cue[0].sound.samples, talker, gain)] * 2
        if command:
            ways.append(command)
        for way in ways:
            way()
            done_s = self._scheduler.clips_end_s
            if monitor.wait_for_quiet(quiet_s, done_s + quiet_s, done_s + quiet_s + _SILENCING_S):
                return True
        return False

    def _close(self, not_before_s: float, timing: Timing, ringing: bool, plays_on: bool) -> tuple[Span, bool]:
        """Wait for the subject to finish, and play the closing marker. Says whether it had to be silenced."""
        monitor, cut_short = self._monitor, False
        began_s = monitor.speech[0].span.start_s if monitor.speech else not_before_s
        give_up_s = max(began_s + timing.max_reply_s, not_before_s + _JUDGED_AFTER_S)
        while True:
            quiet = monitor.wait_for_quiet(timing.quiet_s, not_before_s, give_up_s)
            if not quiet and monitor.heard_until_s >= give_up_s and not cut_short:
                # A reply may have ended just now, and only its quiet be missing.
                still_speaking = monitor.speech[-1].span.end_s > monitor.heard_until_s - timing.quiet_s / 2
                cut_short = still_speaking and self._silencer != Silencer()
                now_s = monitor.heard_until_s
                quiet = (
                    self._silence(timing.quiet_s)
                    if cut_short
                    else monitor.wait_for_quiet(timing.quiet_s, now_s, now_s + timing.quiet_s)
                )
            elif ringing and monitor.last_sound_s > monitor.heard_until_s - timing.quiet_s:
                ringing = False
                self._silence(timing.quiet_s)
            if not (plays_on and quiet):
                self._scheduler.end_loops()
            marker = monitor.mark()
            monitor.look(marker=marker)
            if not quiet:
                return marker, cut_short
            if not monitor.speech or monitor.speech[-1].span.end_s < marker.start_s - timing.quiet_s / 2:
                self._marker, self._surveyed = marker, True
                return marker, cut_short
