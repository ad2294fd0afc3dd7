"""Reading a subject's log, aligning its clock on planted truth, and explaining failures."""

import json

import numpy as np
import pytest
from records import result

from prober.subject_log.alignment import PlacedStep, align
from prober.subject_log.attach import step_logs
from prober.subject_log.events import LogEntry, LoggedEvent, LogKind
from prober.subject_log.explain import Explainer
from prober.subject_log.readers import read_log

REQUESTS = ["What is the time?", "Tell me a joke.", "Where is Rome?", "Play some music."]
OUTPUT_S = 0.08  # from the subject's first audio to its sound
FORMS = {
    "own": [
        {"time_s": 1.0, "event": "heard", "text": "Stock"},
        {"time_s": 1.5, "event": "something else"},
        {"time_s": 2.0, "event": "First_Audio"},
    ],
    "robby": [
        {"t": 1000, "type": "asr_sentence", "text": "Stock"},
        {"t": 1500, "type": "metrics"},
        {"t": 2000, "type": "audio"},
    ],
    "pipecat": [
        {"time_s": 2.0, "frame": "BotStartedSpeakingFrame", "text": None},
        {"time_s": 1.0, "frame": "TranscriptionFrame", "text": " Stock"},
    ],
}
EXPECTED = [LogEntry(1.0, LogKind.HEARD, "Stock"), LogEntry(2.0, LogKind.FIRST_AUDIO)]


def planted(seed, offset_s, n_steps=4):
    """Returns the steps of one stream, and the log of a subject whose clock is so far behind."""
    random, steps, entries = np.random.default_rng(seed), [], []
    for index in range(n_steps):
        zero_s, words = 5 + 11 * index + random.uniform(0, 3), REQUESTS[index % len(REQUESTS)]
        turn_s, text_s, audio_s = zero_s + np.cumsum(random.uniform(0.2, 0.5, 3))
        onset_ms = 1000 * (audio_s + OUTPUT_S - zero_s)
        timed = {"onset_ms": onset_ms, "prompt_ms": 1500, "listened_ms": 5000}
        steps.append(PlacedStep(result(f"s{seed}-{index}", words=words, **timed), zero_s))
        entries += [
            LogEntry(turn_s - 0.01 - offset_s, LogKind.HEARD, words),
            LogEntry(turn_s - offset_s, LogKind.TURN_ENDED),
            LogEntry(text_s - offset_s, LogKind.FIRST_TEXT),
            LogEntry(audio_s - offset_s, LogKind.FIRST_AUDIO),
        ]
    return steps, entries


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("as_array", [False, True])
def test_each_form_gives_the_same_entries(tmp_path, form, as_array):
    text = json.dumps(FORMS[form]) if as_array else "\r\n".join(map(json.dumps, FORMS[form]))
    (tmp_path / "log").write_text(text, encoding="utf-8-sig")
    log = read_log(tmp_path / "log")
    assert (log.entries, log.notes) == (EXPECTED, [])


def test_damage_is_a_note_that_names_the_line_and_quotes_nothing(tmp_path):
    lines = [*map(json.dumps, FORMS["own"]), '{"time_s": NaN, "event": "heard"}', '{"text": "SECR']
    (tmp_path / "log").write_text("\n".join(lines))
    log = read_log(tmp_path / "log")
    assert log.entries == EXPECTED
    assert "2 of 5 places, first at line 4" in log.notes[0]
    assert "SECR" not in log.notes[0]
    assert len(read_log(tmp_path / "missing").notes) == 1


@pytest.mark.parametrize("seed", range(10))
def test_each_streams_offset_lies_within_its_stated_error(seed):
    offsets_s = [-1.7e9, -1.7e9 - 70, -1.7e9 - 150]
    streams = [planted(3 * seed + index, offset_s) for index, offset_s in enumerate(offsets_s)]
    found = align([steps for steps, _ in streams], [one for _, own in streams for one in own])
    for alignment, true_s in zip(found, offsets_s, strict=True):
        assert abs(alignment.offset_s - true_s) <= alignment.error_s < 0.6


def test_stages_add_up_to_the_onset_and_those_within_the_log_are_exact():
    steps, entries = planted(1, 1234.5)
    stages = step_logs([steps], entries, "en")[steps[0].result.label].stages
    assert sum(stage.ms for stage in stages) == pytest.approx(steps[0].result.onset_ms, abs=0.5)
    assert [stage.across_clocks for stage in stages] == [True, False, False, True]
    assert stages[1].ms == pytest.approx(1000 * (entries[2].time_s - entries[1].time_s), abs=0.2)


def test_the_log_of_another_run_is_refused():
    refused = [align([planted(seed, 0, 8)[0]], planted(seed + 50, 0, 8)[1]) for seed in range(10)]
    assert refused == [[None]] * 10


def test_a_step_that_fits_two_places_alike_is_refused():
    steps, entries = planted(1, 0, n_steps=1)
    assert align([steps], entries + planted(1, -100, n_steps=1)[1]) == [None]


NO_REPLY = {"reason": "no_reply", "words": "Wie spät ist es?"}
STOP = {"reason": "stop_ignored", "cue_words": "Stopp", "cue": {"start_ms": 3000, "end_ms": 3400}}


@pytest.mark.parametrize(
    ("step", "events", "text", "quotes"),
    [
        (STOP, [("heard", 3600, "Stock.")], "It heard 'Stock', not 'Stopp'.", True),
        (
            STOP,
            [("cancelled", 3700)],
            "It cancelled 0.3 s after the cue's end, but its sound",
            False,
        ),
        (STOP, [("first_audio", 900)], "It logged nothing of the cue.", False),
        (NO_REPLY, [("heard", 200, "wie spät ist es")], "It never ended the turn.", False),
        (NO_REPLY, [("turn_ended", 200)], "It ended the turn, but wrote no reply.", False),
        (NO_REPLY, [("ignored", 200, "other speaker")], "It chose to ignore that (other", True),
        (NO_REPLY, [], "It logged nothing", False),
    ],
)
def test_a_failure_is_explained(step, events, text, quotes):
    logged = [
        LoggedEvent(**dict(zip(("kind", "at_ms", "text"), one, strict=False))) for one in events
    ]
    found = Explainer("de", frozenset(LogKind)).explain(result("x", "fail", **step), logged, [], 50)
    assert found.text.startswith(text)
    assert found.quotes == quotes


def test_a_log_that_never_has_turn_ends_is_not_blamed_for_lacking_one():
    heard = [LoggedEvent(kind="heard", at_ms=200, text="Wie spät ist es?")]
    explainer = Explainer("de", frozenset({LogKind.HEARD}))
    assert explainer.explain(result("x", "fail", **NO_REPLY), heard, [], 50) is None
