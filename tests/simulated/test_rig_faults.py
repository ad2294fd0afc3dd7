"""A broken rig is named, with its remedy, and is never the subject's failure or a pass."""

from dataclasses import replace

import numpy as np
import pytest
from rigs import Rig, outcomes, says, step

from prober.audio.sound import DEVICE_RATE_HZ
from prober.calibration.gains import Gains
from prober.errors import RigError
from prober.run.doctor import examine
from prober.simulate.subject import Reaction


class Slip:
    """Loses or inserts frames once, and raises no flag."""

    def __init__(self, at_s, n_frames):
        self.at_s, self.n_frames = at_s, n_frames
        self.queue = np.random.default_rng(0).normal(0, 1e-4, (4800, 1))

    def __call__(self, heard, now_s):
        self.queue = np.r_[self.queue, heard]
        if self.n_frames and now_s >= self.at_s:
            n_frames, self.n_frames = self.n_frames, 0
            self.queue = (
                self.queue[-n_frames:] if n_frames < 0 else np.r_[self.queue[:n_frames], self.queue]
            )
        taken, self.queue = self.queue[: len(heard)], self.queue[len(heard) :]
        return taken


class Compressor:
    """3:1 over -60 dBFS."""

    def __init__(self):
        self.gain = 1.0

    def __call__(self, heard, _now_s):
        target = min(1.0, (np.sqrt(np.mean(heard**2)) / 1e-3 + 1e-9) ** (-2 / 3))
        gains = np.linspace(self.gain, self.gain + 0.5 * (target - self.gain), len(heard))
        self.gain = gains[-1]
        return heard * gains[:, None]


class Standby:
    """A loudspeaker that falls asleep after `idle_s` of silence and takes 1.5 s to wake."""

    def __init__(self, idle_s, wakes_over=0.0):
        self.idle_s, self.wakes_over, self.last_s, self.awake_s = idle_s, wakes_over, -np.inf, 0.0

    def __call__(self, played, now_s):
        if np.abs(played).max() > self.wakes_over:
            if now_s - self.last_s > self.idle_s:
                self.awake_s = now_s + 1.5
            self.last_s = now_s
        return played * (self.awake_s <= now_s <= self.last_s)


class EchoCanceller:
    """Learns our sound within about a second of playing, and then removes it."""

    def __init__(self):
        self.learnt_s = 0.0

    def __call__(self, played, _now_s):
        self.learnt_s += played.any() * len(played) / DEVICE_RATE_HZ
        return played * np.exp(-self.learnt_s / 0.25)


def refusal(action):
    with pytest.raises(RigError) as caught:
        action()
    return caught.value


@pytest.fixture(scope="module")
def before_the_reply_s(rig):
    """A moment of the stream between the first prompt and its reply, behind a `Slip`."""
    notes = rig.play([step()], [says()], on_heard=Slip(0, 0)).takes[0].notes
    return notes.origin_s + notes.prompt.end_s + 0.7


@pytest.mark.parametrize("n_frames", [-3072, 4096])
def test_samples_lost_between_prompt_and_reply_block_that_step_only(
    rig, before_the_reply_s, n_frames
):
    steps, reactions = [step(), step(say="other")], [says(), says("other")]
    played = rig.play(steps, reactions, on_heard=Slip(before_the_reply_s, n_frames))
    assert outcomes(played) == ["lost_samples", "pass"]
    assert played.results[0].onset_ms is None
    assert played.results[1].onset_ms == pytest.approx(800, abs=5)


def test_a_small_jump_of_the_delay_is_timed_through_and_widens_the_bound(rig, before_the_reply_s):
    (result,) = rig.play([step()], [says()], on_heard=Slip(before_the_reply_s, -480)).results
    assert result.uncertainty_ms >= 10
    assert result.onset_ms == pytest.approx(800, abs=result.uncertainty_ms)


@pytest.mark.parametrize("from_index", [0, 2])
def test_a_microphone_of_exact_zeros_blocks_and_no_silence_passes(rig, from_index):
    def kill(index, device):
        if index == from_index:
            device.on_heard = lambda heard, _: heard * 0

    steps = [step(), step("no_reply", say="other"), step("no_reply"), step(say="other")]
    played = rig.play(steps, [says(), Reaction("other")], before_step=kill)
    assert outcomes(played) == ["pass"] * from_index + ["microphone_dead"] * (4 - from_index)
    assert "Privacy & Security" in played.results[-1].detail


def test_a_microphone_that_is_muted_for_a_while_passes_no_silence(rig):
    hiss = np.random.default_rng(0).normal(0, 3e-6, (2400, 1))
    notes = rig.play([step("no_reply")], []).takes[0].notes
    from_s = notes.origin_s + notes.prompt.end_s + 0.5
    played = rig.play(
        [step("no_reply")],
        [says()],
        on_heard=lambda x, now_s: hiss if 0 < now_s - from_s < 3 else x,
    )
    assert outcomes(played) == ["microphone_muted"]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"on_heard": lambda x, _: x.clip(-0.015, 0.015)}, "microphone_clipping"),
        ({"on_played": lambda x, _: x * 0}, "loudspeaker_unheard"),
    ],
)
def test_faults_in_a_run(rig, fault, reason):
    (result,) = rig.play([step()], [says()], **fault).results
    assert (result.outcome, result.reason, result.onset_ms) == ("blocked", reason, None)


@pytest.mark.parametrize("knobs", [(10, 1), (1, 10)])
def test_a_volume_that_was_turned_up_is_noticed_before_anything_loud_plays(rig, knobs):
    played = rig.play([step(background="tv", snr_db=6)], [says()], on_played=lambda x, _: x * knobs)
    assert outcomes(played) == ["volume_changed"]
    assert np.abs(played.takes[0].recording.played).max() < 0.01


@pytest.mark.parametrize("idle_s", [20, 3])
def test_a_sleeping_loudspeaker_is_woken(rig, idle_s):
    played = rig.play(
        [step(), step(say="other")], [says(), says("other")], on_played=Standby(idle_s)
    )
    assert outcomes(played) == ["pass", "pass"]


def test_a_loudspeaker_that_sleeps_through_a_prompt_is_blamed_for_it(rig):
    def doze(index, device):
        device.on_played = lambda x, now_s, from_s=device.now_s: (
            x * (index == 0 or now_s > from_s + 1.0)
        )

    played = rig.play([step(), step(say="other")], [says()], before_step=doze)
    assert outcomes(played) == ["pass", "loudspeaker_asleep"]


@pytest.mark.parametrize(
    ("fault", "reason", "words"),
    [
        (lambda: {"on_played": EchoCanceller()}, "microphone_processing", "microphone processing"),
        (lambda: {"on_played": lambda x, _: x * 0}, "loudspeaker_unheard", "microphone processing"),
        (
            lambda: {"on_heard": lambda x, _: x * (np.abs(x).max() > 0.003)},
            "microphone_processing",
            "processing",
        ),
        (lambda: {"on_heard": lambda x, _: x * 0}, "microphone_dead", "Privacy"),
        (
            lambda: {"on_heard": lambda x, _: (x * 100).clip(-1, 1)},
            "microphone_clipping",
            "input gain",
        ),
    ],
)
def test_calibration_refuses_and_names_the_cause(fault, reason, words):
    rig = Rig.of(0.3, audio={"background_channel": 0}, microphone={"dbfs_at_94_db_spl": None})
    error = refusal(lambda: rig.calibrate(**fault()))
    assert error.reason == reason
    assert words in str(error)


def test_a_compressor_on_the_microphone_is_timed_with_its_levels_labelled_unreliable(rig):
    compressing = replace(rig, calibration=rig.calibrate(on_heard=Compressor()))
    assert Gains(compressing.calibration, rig.site.room).basis == "unreliable"
    (result,) = compressing.play([step()], [says()], on_heard=Compressor()).results
    assert result.talker_db_spl.achieved is None
    assert result.onset_ms == pytest.approx(800, abs=result.uncertainty_ms)


def test_a_gain_that_wanders_in_time_has_its_levels_labelled_unreliable(rig):
    def wander(heard, now_s):
        return heard * 10 ** (2 * np.sin(now_s) / 20)

    assert rig.calibrate(on_heard=wander).gain_varies
    assert not rig.calibration.gain_varies


def test_calibration_wakes_a_sleeping_loudspeaker(rig):
    calibration = rig.calibrate(on_played=Standby(2))
    energies = [np.sum(one.responses[0] ** 2) for one in (calibration, rig.calibration)]
    assert energies[0] == pytest.approx(energies[1], rel=0.02)


def test_calibration_starts_again_after_lost_samples(rig):
    slip = Slip(25, -1024)
    assert rig.calibrate(on_heard=slip).drift_ppm == pytest.approx(25, abs=0.5)
    assert slip.n_frames == 0


def test_the_doctor_passes_a_sound_rig_in_under_30_seconds_of_sound(rig):
    device = rig.open()
    findings = list(examine(lambda: device, rig.site, rig.calibration))
    assert any("volume is as calibrated" in finding for finding in findings)
    assert device.now_s < 25


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda: {"on_heard": Compressor()}, "automatic_gain"),
        (lambda: {"on_played": lambda x, _: x * 0.5}, "volume_changed"),
        (lambda: {"on_played": lambda x, _: x * (1, 0)}, "loudspeaker_unheard"),
        (lambda: {"on_played": lambda x, _: x[:, ::-1]}, "loudspeaker_moved"),
        (lambda: {"on_heard": Slip(16, -1024)}, "lost_samples"),
        (lambda: {"on_heard": lambda x, _: x * 0}, "microphone_dead"),
    ],
)
def test_the_doctor_names_faults(rig, fault, reason):
    assert (
        refusal(
            lambda: list(examine(lambda: rig.open(**fault()), rig.site, rig.calibration))
        ).reason
        == reason
    )


def test_the_doctor_notices_another_device_and_a_louder_room(rig):
    other = replace(
        rig,
        calibration=rig.calibration.model_copy(
            update={"devices": {"output": "USB", "input": "UMIK"}}
        ),
    )
    assert (
        refusal(lambda: list(examine(other.open, other.site, other.calibration))).reason
        == "wrong_device"
    )
    loud = rig.changed(floor_db_spl=50)
    assert (
        refusal(lambda: list(examine(loud.open, loud.site, loud.calibration))).reason
        == "room_too_loud"
    )
