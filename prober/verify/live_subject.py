"""Runs the reference subject on a real device, with that device's own delay measured."""

from collections import deque
from collections.abc import Callable

import numpy as np
import soxr

from prober.audio import levels
from prober.audio.duplex import Duplex
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Array, Span, resample
from prober.calibration.gains import UNCALIBRATED_DBFS
from prober.config.room import SOUND_M_PER_S, Audio
from prober.errors import RigError
from prober.measure.clock import Clock, track_delay
from prober.measure.delay import MAX_DELAY_S, DelayEstimate, estimate_delay, whiten
from prober.outcomes import Reason
from prober.run.stream_scheduler import BLOCK_S, SETTLE_S, WAKE_S, StreamScheduler
from prober.simulate.subject import Action, Script, Subject
from prober.stimulus import noise

_NOISE_S = 4
_NOISE_DBFS = UNCALIBRATED_DBFS - 10
_KEPT_S = 12.0
_AFTER_REPLY_S = 1.5  # how much of each reply is listened for again, to follow the delay


class LiveSubject:
    def __init__(self, device: Duplex, audio: Audio, script: Script, gap_m: float) -> None:
        self._scheduler, self._audio, self._script = StreamScheduler(device, audio), audio, script
        self._flight_s = gap_m / SOUND_M_PER_S
        self._estimates: deque[DelayEstimate] = deque(maxlen=_NOISE_S)
        self._clock = Clock(0, 0)

    def _find(self, span: Span, lags: Span) -> None:
        """Find our own sound in our own microphone."""
        origin_s, recording = self._scheduler.cut(span.start_s)
        played, heard = (
            whiten(resample(x, DEVICE_RATE_HZ, RATE_HZ))
            for x in (
                recording.played[:, self._audio.talker_channel],
                recording.heard[:, self._audio.microphone_channel],
            )
        )
        seen = estimate_delay(played, heard, span.shifted(-origin_s), lags)
        if seen.found:
            self._estimates.append(DelayEstimate(origin_s + seen.time_s, seen.lag_s, seen.score))
            track = track_delay(Clock(0, 0), [], self._estimates)
            self._clock = track.clock
            if track.jumps:
                self._estimates = deque([self._estimates[-1]], maxlen=_NOISE_S)

    def _round_trip_s(self) -> float:
        return self._clock.counted_from(self._scheduler.now_s).delay_s - self._flight_s

    def measure_delay(self) -> float:
        """The device's delay in seconds, without our own buffers."""
        scheduler = self._scheduler
        samples = noise.marker(0, WAKE_S + _NOISE_S)
        end_s = scheduler.play(samples, self._audio.talker_channel, levels.amplitude_of(_NOISE_DBFS), SETTLE_S).end_s
        scheduler.advance_to(end_s + MAX_DELAY_S)
        for start_s in end_s - np.arange(_NOISE_S, 0, -1):
            self._find(Span(start_s, start_s + 1), Span(0, MAX_DELAY_S))
        if not self._estimates:
            raise RigError(Reason.LOUDSPEAKER_UNHEARD, "This machine's microphone does not hear its own loudspeaker.")
        return self._round_trip_s() - scheduler.device.buffer_s

    def serve(self, on_deed: Callable[[Action], None]) -> None:
        """Until interrupted."""
        scheduler, subject = self._scheduler, Subject(self._script)
        down, up = soxr.ResampleStream(DEVICE_RATE_HZ, RATE_HZ, 1), soxr.ResampleStream(RATE_HZ, DEVICE_RATE_HZ, 1)
        # The subject's output is played this much after the input that it answers, which gives the resamplers time.
        origin_s, lag_s, n_played = scheduler.now_s, 3 * BLOCK_S, 0
        replies: deque[Span] = deque()
        while True:
            scheduler.advance(BLOCK_S)
            heard: Array = scheduler.cut(scheduler.now_s - BLOCK_S)[1].heard[:, self._audio.microphone_channel]
            subject.round_trip_s = self._round_trip_s() + lag_s
            said = up.resample_chunk(subject.respond(down.resample_chunk(heard.copy())).astype(np.float32))
            at_s = origin_s + lag_s + n_played / DEVICE_RATE_HZ
            scheduler.play(said, self._audio.talker_channel, levels.amplitude_of(UNCALIBRATED_DBFS), at_s)
            n_played += len(said)
            while subject.actions:
                on_deed(action := subject.actions.pop(0))
                if action.on_time and action.reaction.say is not None:
                    replies.append(Span(action.at_s, action.at_s + _AFTER_REPLY_S).shifted(origin_s + lag_s))
            if replies and scheduler.now_s > self._clock.heard_s(replies[0].end_s) + 0.3:
                self._find(replies.popleft(), Span(-0.3, 0.3).shifted(self._round_trip_s()))
            scheduler.forget_before(scheduler.now_s - _KEPT_S)
