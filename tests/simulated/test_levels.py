"""Levels at the subject, their limits, and what a calibration says about a room."""

from dataclasses import replace

import numpy as np
import pytest
from rigs import make_suite, step
from scipy import signal

from prober.audio import levels
from prober.audio.scratch_file import ScratchFile
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, resample
from prober.calibration.gains import BACKGROUND_LEAD_S, Gains, LeveledBackground, LeveledClip
from prober.config.microphone_file import read_response
from prober.config.room import Audio, Microphone
from prober.errors import InputError, RigError
from prober.measure import acoustics
from prober.report.calibration import describe
from prober.run import absolute_level
from prober.run.calibrate import calibrate
from prober.run.stream_scheduler import StreamScheduler
from prober.simulate.world import LOUDSPEAKER_DB_SPL
from prober.stimulus import fixtures

BACKGROUND_OFFSET = 5000  # frames into its loop


@pytest.fixture(scope="module")
def loaded():
    return fixtures.load(make_suite([step()]))


def at_subject(rig, samples, source="talker"):
    """What the simulated room really brings to the subject, with 1.0 as 0 dB SPL, on the samples'
    time line.
    """
    narrow = resample(samples, DEVICE_RATE_HZ, RATE_HZ) * levels.amplitude_of(LOUDSPEAKER_DB_SPL)
    return signal.fftconvolve(narrow, rig.scene.paths.to_subject[source])[
        round(2 / 343 * RATE_HZ) :
    ][: len(narrow)]


def true_db_spl(rig, clip, gain):
    return levels.rms_dbfs(
        at_subject(rig, clip.sound.samples * gain)[levels.support(clip.sound.at(RATE_HZ))]
    )


def true_background_db_spl(rig, clip, loop, gain):
    """Over the support of the clip that it lies under."""
    arriving = at_subject(rig, loop.read(BACKGROUND_OFFSET, loop.n_frames) * gain, "background")
    support = levels.support(clip.sound.at(RATE_HZ))
    return levels.rms_dbfs(arriving[round(BACKGROUND_LEAD_S * RATE_HZ) :][: len(support)][support])


def with_microphone(rig, **keys):
    room = rig.site.room.model_copy(update={"microphone": Microphone(**keys)})
    return replace(rig, site=replace(rig.site, room=room))


@pytest.mark.parametrize(("which", "within_db"), [("rig", 1.5), ("laptop", 4.0)])
def test_each_clip_and_its_background_reach_the_subject_as_asked(request, loaded, which, within_db):
    """The microphone stands 0.3 m or 2 m from the subject, and a room is not equally loud
    everywhere.
    """
    rig = request.getfixturevalue(which)
    gains, loop = Gains(rig.calibration, rig.site.room), loaded.backgrounds["tv"]
    assert gains.basis == ("calibrated" if which == "rig" else "estimate")
    for clip in (loaded.clips["ask"], loaded.clips["other"], loaded.clips["news"]):
        mix = gains.mix(
            "test", LeveledClip(clip, 62), bed=LeveledBackground(loop, BACKGROUND_OFFSET, 56)
        )
        assert true_db_spl(rig, clip, mix.prompt) == pytest.approx(62, abs=within_db)
        assert true_background_db_spl(rig, clip, loop, mix.background) == pytest.approx(
            56, abs=within_db
        )


def test_at_the_microphone_the_level_is_exact(rig, loaded):
    there = rig.changed(paths=replace(rig.scene.paths, to_subject=rig.scene.paths.to_microphone))
    gains, loop = Gains(rig.calibration, rig.site.room), loaded.backgrounds["tv"]
    for clip in loaded.clips.values():
        mix = gains.mix(
            "test", LeveledClip(clip, 62), bed=LeveledBackground(loop, BACKGROUND_OFFSET, 56)
        )
        assert true_db_spl(there, clip, mix.prompt) == pytest.approx(62, abs=0.2)
        assert true_background_db_spl(there, clip, loop, mix.background) == pytest.approx(
            56, abs=0.2
        )


def test_without_a_sensitivity_speech_plays_at_minus_26_dbfs_and_no_level_is_claimed(rig, loaded):
    rig = with_microphone(rig)
    gains, clip = Gains(rig.calibration, rig.site.room), loaded.clips["ask"]
    dry = clip.sound.at(RATE_HZ) * gains.mix("test", LeveledClip(clip, 65)).prompt
    assert gains.basis == "uncalibrated"
    assert levels.rms_dbfs(dry[levels.support(dry)]) == pytest.approx(-26, abs=0.2)
    (result,) = rig.play([step("no_reply")], []).results
    assert (result.outcome, result.talker_db_spl.achieved) == ("pass", None)


def test_levels_over_the_ceiling_or_beyond_the_loudspeaker_are_refused(rig, loaded):
    gains, clip = Gains(rig.calibration, rig.site.room), loaded.clips["ask"]
    with pytest.raises(InputError, match="ceiling"):
        gains.mix("test", LeveledClip(clip, 86))
    with pytest.raises(InputError, match="ceiling"):
        gains.mix(
            "test", LeveledClip(clip, 70), bed=LeveledBackground(loaded.backgrounds["tv"], 0, 90)
        )
    with pytest.raises(RigError, match="Turn the loudspeaker up"):
        gains.mix("test", LeveledClip(clip, 85))


def test_a_background_that_is_silent_under_the_prompt_cannot_be_raised_over_the_ceiling(
    rig, loaded
):
    samples = np.random.default_rng(0).normal(0, 0.1, 20 * DEVICE_RATE_HZ).astype(np.float32)
    samples[: 5 * DEVICE_RATE_HZ] *= 1e-3
    with pytest.raises(InputError, match="ceiling"):
        Gains(rig.calibration, rig.site.room).mix(
            "test",
            LeveledClip(loaded.clips["ask"], 65),
            bed=LeveledBackground(ScratchFile().store(samples), 0, 53),
        )


def test_nothing_leaves_the_tape_above_minus_1_dbfs(rig):
    device = rig.open()
    scheduler = StreamScheduler(device, Audio(background_channel=1))
    scheduler.play(np.array([50.0, np.nan, -np.inf] * 1000), 0, 1.0)
    scheduler.advance(0.2)
    assert levels.amplitude_db(device.loudest) == pytest.approx(-1, abs=0.01)


def test_markers_stay_near_the_floor(rig):
    take = rig.play([step("no_reply")], []).takes[0]
    heard = take.recording.input(0, take.notes.markers[-1].shifted(take.notes.delay_s))
    assert 1 < levels.rms_dbfs(heard) - rig.calibration.floor_dbfs < 5


@pytest.mark.parametrize("weighting", ["A", "C", "Z"])
def test_a_meter_at_the_subject_calibrates_the_laptops_microphone(laptop, loaded, weighting):
    rig, blocks = with_microphone(laptop, beside="loudspeaker"), []
    device = rig.open(on_played=lambda x, _: blocks.append(x) or x)
    absolute_level.play_meter_noise(device, rig.calibration, rig.site.room)
    arriving = at_subject(rig, np.concatenate(blocks)[:, 0])[10 * RATE_HZ : 16 * RATE_HZ]
    frequencies_hz, density = signal.periodogram(arriving, RATE_HZ, scaling="spectrum")
    reading_db = levels.power_db(np.sum(density * acoustics.weights(frequencies_hz, weighting)))
    reference = absolute_level.from_meter(rig.calibration, rig.site.room, reading_db, weighting)
    tied = rig.calibration.model_copy(update={"level_reference": reference})
    gains, clip = Gains(tied, rig.site.room), loaded.clips["news"]
    # The meter corrects the estimate's level, not its colour, so a clip may still be off.
    assert gains.basis == "calibrated"
    assert true_db_spl(rig, clip, gains.mix("test", LeveledClip(clip, 65)).prompt) == pytest.approx(
        65, abs=2
    )
    if weighting == "A":
        assert calibrate(rig.open, rig.site, lambda _: None, tied).level_reference == reference


def test_a_calibrator_gives_the_sensitivity_and_plain_noise_is_refused(rig):
    def tone(heard, now_s):
        return (
            heard
            + 0.1
            * np.sqrt(2)
            * np.sin(2 * np.pi * 1000 * (now_s + np.arange(2400) / 48000))[:, None]
        )

    reference = absolute_level.from_calibrator(
        rig.open(on_heard=tone), rig.calibration, rig.site.room, 94
    )
    assert reference.offset_db == pytest.approx(114, abs=0.05)
    with pytest.raises(InputError, match="no calibrator"):
        absolute_level.from_calibrator(rig.open(), rig.calibration, rig.site.room, 94)


def test_weighting_curves_match_the_standard():
    frequencies_hz = np.array([63.1, 125.9, 1000, 3981])
    assert 10 * np.log10(acoustics.weights(frequencies_hz, "A")) == pytest.approx(
        [-26.2, -16.1, 0, 1.0], abs=0.1
    )
    assert 10 * np.log10(acoustics.weights(frequencies_hz, "C")) == pytest.approx(
        [-0.8, -0.2, 0, -0.8], abs=0.1
    )


@pytest.mark.parametrize(
    "text",
    [
        '"Sens Factor =-.75dB, AGain =18dB, SERNO: 1"\r\n"90 '
        'degrees"\r\n20\t-2\r\n1000\t1\r\n4000\t4\r\n20000\t4\r\n',
        "*1000Hz\t-40.3\n\n20.00 -2.0 0\n1000.00 1.0 0\n4000.00 4.0 0\n20000.00 4.0 0\n",
        "Hz,dB\n20,-2\n1000,1\n4000,4\n20000,4\n",
        "20,0;-2,0\n1000,0;1,0\n4000,0;4,0\n20000,0;4,0\n",
    ],
)
def test_microphone_files_are_read_against_1_khz(tmp_path, text):
    (tmp_path / "mic.txt").write_bytes(text.encode())
    assert read_response(tmp_path / "mic.txt").at(
        np.array([20, 1000, 2000, 8000])
    ) == pytest.approx([-3, 0, 1.5, 3])


@pytest.mark.parametrize(
    "text", ["", "20 0\n9000 0\n500 0\n", "20 0\n500 0\n", "20 94\n9000 94\n", "20\n9000\n"]
)
def test_other_files_are_refused_as_microphone_files(tmp_path, text):
    (tmp_path / "mic.txt").write_text(text)
    with pytest.raises(InputError, match=r"mic\.txt"):
        read_response(tmp_path / "mic.txt")


def test_a_microphone_that_reads_low_notes_too_high_makes_the_prober_play_louder(
    rig, loaded, tmp_path
):
    (tmp_path / "mic.txt").write_text("20 6\n990 6\n1000 0\n1010 6\n20000 6\n")
    corrected = with_microphone(rig, dbfs_at_94_db_spl=-18, response_file=tmp_path / "mic.txt")
    plain, louder = (
        Gains(r.calibration, r.site.room).mix("test", LeveledClip(loaded.clips["ask"], 60)).prompt
        for r in (rig, corrected)
    )
    assert levels.amplitude_db(louder / plain) == pytest.approx(6, abs=0.3)


def planted_response(reverberation_s, noise_db):
    random, time_s = np.random.default_rng(3), np.arange(2 * RATE_HZ) / RATE_HZ
    tail = (
        random.standard_normal(len(time_s))
        * 10 ** (-3 * time_s / reverberation_s)
        * (time_s > 0.005)
    )
    tail /= np.linalg.norm(tail)
    noise = (
        random.standard_normal(len(time_s)) * np.abs(tail).max() / 3 * levels.amplitude_of(noise_db)
    )
    return np.roll(tail + (time_s == 0), 512) + noise


def test_room_figures_of_a_planted_decay():
    found = acoustics.describe(planted_response(0.6, -60))
    assert [decay.t30_s for decay in found.decays[1:]] == pytest.approx([0.6] * 5, rel=0.15)
    assert [decay.t20_s for decay in found.decays[2:]] == pytest.approx([0.6] * 4, rel=0.15)
    assert found.direct_to_reverberant_db == pytest.approx(0, abs=0.5)
    late = 10 ** (-6 * 0.045 / 0.6)
    assert found.c50_db == pytest.approx(levels.power_db((2 - late) / late), abs=0.5)


def test_a_decay_that_sinks_into_noise_gives_no_time():
    assert acoustics.describe(planted_response(0.6, -20)).reverberation_s is None


def test_a_room_that_is_not_what_it_is_called_gets_a_warning(rig, laptop):
    def warnings(rig, name):
        return [
            line
            for line in describe(replace(rig.site, name=name), rig.calibration)
            if "Warning" in line
        ]

    assert warnings(rig, "reflective") == warnings(laptop, "quiet") == []
    assert "called quiet" in warnings(rig, "quiet")[0]
    assert "called reflective" in warnings(laptop, "reflective")[0]
