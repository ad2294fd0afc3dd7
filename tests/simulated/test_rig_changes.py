"""What has changed since the calibration is measured, corrected and reported.

Only what it spoils is blocked.
"""

from dataclasses import replace

import numpy as np
import pytest
from homes import make_home
from rigs import Rig, outcomes, says, step

from prober.api import scheduled, wiring
from prober.api.request import RunRequest
from prober.audio import levels
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ
from prober.calibration.gains import Gains
from prober.config.home import Home
from prober.errors import RigError
from prober.measure import faults
from prober.measure.conditions import Geometry
from prober.report.rollup import rollup
from prober.report.terminal import Terminal
from prober.run.calibrate import calibrate
from prober.run.volume import VolumeTrim
from prober.simulate.acoustics import shoebox
from prober.simulate.subject import Script, Subject

pytestmark = pytest.mark.slow


def turned(by_db):
    return {"on_played": lambda x, _: x * levels.amplitude_of(by_db)}


def test_a_lowered_volume_blocks_the_failure_that_it_may_have_caused_and_is_then_corrected(rig):
    first, second = rig.play([step(say="other"), step()], [says()], **turned(-6)).results
    assert (first.reason, second.outcome) == ("volume_changed", "pass")
    assert (second.volume_change_db, second.talker_db_spl.achieved) == pytest.approx(
        (-6, 65), abs=0.5
    )
    assert second.onset_ms == pytest.approx(800, abs=5)


def test_a_raised_volume_is_corrected_before_the_first_prompt(rig):
    (result,) = rig.play([step(background="tv", snr_db=12)], [says()], **turned(8)).results
    assert (result.talker_db_spl.achieved, result.snr_db.achieved) == pytest.approx((65, 12), abs=1)


def test_no_correction_lifts_the_output_over_its_headroom(rig):
    trim = VolumeTrim(rig.calibration)
    trim.hear_marker({0: -20})
    assert trim.trims_db(headroom_db=30) == {}
    trim.hear_loud({0: -20})
    assert (trim.trims_db(headroom_db=30), trim.trims_db(headroom_db=4)) == ({0: 10}, {0: 4})


def test_a_moved_loudspeaker_is_followed_and_reported(rig):
    moved = shoebox(0.7, Geometry(distance_m=2.6, beside="subject", gap_m=0.3))
    (result,) = rig.changed(paths=moved).play([step()], [says()]).results
    assert result.onset_ms == pytest.approx(800, abs=5)
    assert result.path_change_db > -6


def test_a_louder_room_blocks_what_deafness_would_give_and_leaves_a_right_reply(rig):
    played = rig.changed(floor_db_spl=50).play([step(), step("no_reply", say="other")], [says()])
    assert outcomes(played) == ["pass", "room_too_loud"]


def test_a_fan_that_ran_during_the_calibration_is_no_muted_microphone(rig):
    with_fan = rig.changed(floor_db_spl=rig.scene.floor_db_spl + 17).calibrate()
    (result,) = replace(rig, calibration=with_fan).play([step()], [says()]).results
    assert (result.outcome, result.floor_change_db) == ("pass", pytest.approx(-17, abs=2))


def test_a_room_that_falls_quiet_is_told_from_a_mute():
    time_s = np.arange(3 * RATE_HZ) / RATE_HZ
    noise = np.random.default_rng(0).standard_normal(len(time_s))
    decaying, switched = (
        noise * 10 ** (np.interp(time_s, (1, 1 + fall_s), (-55, -80)) / 20)
        for fall_s in (0.1, 0.001)
    )
    faults.check_never_muted(decaying, floor_dbfs=-55)
    with pytest.raises(RigError, match="under the room's floor"):
        faults.check_never_muted(switched, floor_dbfs=-55)


def test_a_slammed_door_is_told_from_a_clipping_microphone():
    time_s = np.arange(3 * DEVICE_RATE_HZ) / DEVICE_RATE_HZ
    noise = np.random.default_rng(0).standard_normal(len(time_s))
    faults.check_clipping((3 * noise * np.exp(-time_s / 0.03)).clip(-1, 1))
    with pytest.raises(RigError, match="clipped"):
        faults.check_clipping((0.4 * noise).clip(-1, 1))


def test_calibrating_unattended_keeps_a_loudness_that_was_set_by_ear():
    rig = Rig.calibrated(
        reverberation_s=0.3, audio={"background_channel": 0}, microphone={"dbfs_at_94_db_spl": None}
    )
    device = rig.open(**turned(15))
    again = calibrate(lambda: device, rig.site, lambda _: None, rig.calibration, keep_loudness=True)
    before, after = (
        Gains(one, rig.site.room).talker_at_microphone_dbfs() for one in (rig.calibration, again)
    )
    assert after == pytest.approx(before, abs=1)
    assert levels.amplitude_db(device.loudest) < -15


def test_a_scheduled_run_calibrates_again_when_the_calibration_is_stale(rig, tmp_path):
    make_home(tmp_path, rig, [step()], [says()])
    home = Home(tmp_path)
    session = wiring.session(home, RunRequest(home.site("test", 2.0), "test"), Terminal(), dry=True)
    script = Script(session.fixtures.clips, [says()])
    session = replace(session, open_device=lambda: rig.open(Subject(script), **turned(15)))
    session.store.save_calibration(session.site, rig.calibration)

    scheduled.run_calibrated(session, asked=True)
    again, stale = session.store.runs()
    assert (stale.steps[0].reason, again.verdict, again.rig_notes) == (
        "volume_changed",
        "passed",
        [],
    )
    assert any("too stale to set levels" in line for line in rollup(stale))
    assert not scheduled.has_stale_calibration(session.store, session.site)
    # A run that could correct its output loses no step, and leaves the calibrating to the next.
    corrected = again.steps[0].model_copy(update={"volume_change_db": -6.0})
    session.store.save_run(again.model_copy(update={"steps": [corrected]}))
    assert scheduled.has_stale_calibration(session.store, session.site)
