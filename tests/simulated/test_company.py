"""Runs with people and a television that the prober does not play."""

from dataclasses import replace

import numpy as np
import pytest
from rigs import answer, outcomes, says, silence, speech, steady_story, step, stops, story
from sessions import reasons, session

from prober.config.home import Home
from prober.measure.stored_places import PLACES_FILE
from prober.results.store import Store
from prober.simulate import company, voice_effects
from prober.simulate.subject import Reaction
from prober.simulate.world import pascals_of

REMARK = "Has anybody seen my keys?"


def remark(after_s):
    """It counts from the step's start. The prompt ends about 2 s later."""
    return np.r_[silence(after_s), speech(REMARK, "en_US-john-medium")] * pascals_of(63)


def remarks_at(times_s):
    """Has a person speak in the steps of these indices."""

    def before_step(index, device):
        if index in times_s:
            device.device.say_as_person(remark(times_s[index]))

    return before_step


@pytest.mark.parametrize("placement", ["rig", "laptop"])
def test_a_person_is_never_taken_for_the_subject(request, placement):
    steps = [step(), step(), step(), step("no_reply"), step(timeout_s=5), step("stop")]
    reactions = [says(what=story(1)), says(), Reaction("ask"), Reaction("ask"), says(after_s=3.0)]
    reactions += [says(what=story(5)), stops()]
    played = request.getfixturevalue(placement).play(
        steps, reactions, remarks_at({2: 2.5, 3: 2.5, 4: 2.2, 5: 6.8})
    )
    assert outcomes(played) == ["pass", "pass", "no_reply", "pass", "pass", "pass"]
    for unanswered in played.results[2:4]:
        assert [(event.kind, event.text) for event in unanswered.events] == [("other", None)]
        assert unanswered.transcript is None
    after_a_remark, stopped = played.results[4:]
    assert after_a_remark.onset_ms == pytest.approx(3000, abs=after_a_remark.uncertainty_ms)
    assert after_a_remark.uncertainty_ms < 50
    assert stopped.cancel_ms == pytest.approx(400, abs=stopped.uncertainty_ms)
    assert stopped.events[-1].kind == "other"


def test_a_cue_is_never_played_on_a_persons_remark(laptop):
    steps = [step(), step("stop", timeout_s=6)]
    reactions = [says(what=story(1)), Reaction("ask")]

    def talks(index, device):
        if index:
            device.device.say_as_person(np.r_[silence(2.5), story(2) * pascals_of(63)])

    assert laptop.play(steps, reactions, talks).takes[1].notes.cue is None


def test_steps_are_judged_and_timed_under_a_television(laptop):
    steps = [step("stop"), step(), step(), step("no_reply"), step("no_reply")]
    reactions = [says(what=story(5)), stops(), says(), Reaction("ask"), Reaction("ask"), says()]
    played = laptop.changed(elsewhere=company.television()).play(steps, reactions)
    assert outcomes(played) == ["pass", "pass", "no_reply", "pass", "unwanted_reply"]
    stopped, replied = played.results[:2]
    assert stopped.cue.start_ms == pytest.approx(2800, abs=200)
    assert stopped.cancel_ms == pytest.approx(400, abs=stopped.uncertainty_ms)
    assert replied.onset_ms == pytest.approx(800, abs=min(replied.uncertainty_ms, 100))


def test_a_whisper_is_a_reply_and_breaks_a_silence(rig):
    whisper = 0.2 * voice_effects.whispered(answer())
    reactions = [says(what=story(1)), says(what=whisper), says(what=whisper)]
    played = rig.play([step(), step(), step("no_reply")], reactions)
    assert outcomes(played) == ["pass", "pass", "unwanted_reply"]


def test_a_subject_that_is_moved_is_found_again_and_gets_its_cue(laptop):
    paths = laptop.scene.paths
    moved = replace(
        paths, to_microphone=paths.to_microphone | {"subject": paths.to_microphone["person"]}
    )
    stored = laptop.play([step()] * 2, [says(what=story(1))] * 2).places
    steps = [step(), step(), step(), step("stop")]
    reactions = [says(), says(), says(), says(what=steady_story()), stops()]
    played = laptop.changed(paths=moved).play(steps, reactions, places=stored)
    assert outcomes(played) == ["pass"] * 4
    assert [result.subject_moved for result in played.results] == [True, False, False, False]


def test_the_subjects_place_is_kept_so_that_a_person_cannot_stand_in_for_it(tmp_path, laptop):
    first = session(tmp_path, laptop, "hello-en")
    assert set(reasons(first.run()).values()) == {"pass"}

    second = session(tmp_path, laptop, "hello-en")
    operator = second.operator
    operator.begin = lambda _: operator._device.say_as_person(remark(5))
    (result,) = (run := second.run()).steps
    assert (result.reason, result.transcript, result.onset_ms) == ("no_reply", None, None)
    store = Store(Home(tmp_path))
    assert (store.run_folder(run.id) / PLACES_FILE).exists()
    assert (tmp_path / "places/.gitignore").read_text() == "*\n"
