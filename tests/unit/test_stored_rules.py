"""A stored file is held to the types of the YAML models in it, and to none of their other rules."""

import json
import shutil
import typing
from pathlib import Path

import pytest
from pydantic import ValidationError

from prober.asr.recogniser import Transcript
from prober.config.home import Home
from prober.config.model import Model
from prober.config.step import Expect, Kind, Step
from prober.errors import InputError
from prober.files import Stored, TypesOnly, read_stored
from prober.measure.calibration import Calibration
from prober.measure.take import TakeMetadata
from prober.pipeline.analysis import analyze
from prober.pipeline.progress import Progress
from prober.pipeline.transcription import Transcription
from prober.plan import timeline
from prober.plan.plan import Plan
from prober.results.record import RunRecord
from prober.results.store import Store
from prober.stimulus.soundscape import SoundEvent

SAMPLES = Path(__file__).parents[1] / "stored"
BROKEN_RULES = {
    "a range": {"speed": 9.0},
    "a model validator": {"cue_level_db": -3.0},  # in a step without a cue
    "an empty expect": {"expect": {}},
    "a pattern rule": {"expect": {"matches": ["68|" + "x" * 1000]}},
    "an unknown key": {"since_removed": 1},
}


@pytest.fixture
def run_folder(tmp_path):
    shutil.copytree(SAMPLES / "1-with-audio", tmp_path, dirs_exist_ok=True)
    return next(tmp_path.glob("results/*"))


def edit_first_step(run_folder: Path, keys: dict) -> dict:
    plan = json.loads((run_folder / "plan.json").read_text())
    plan["steps"][0]["step"] |= keys
    (run_folder / "plan.json").write_text(json.dumps(plan))
    return plan["steps"][0]["step"]


@pytest.mark.parametrize("rule", BROKEN_RULES)
def test_a_stored_step_is_read_though_a_suite_could_not_hold_it(run_folder, rule):
    stored = edit_first_step(run_folder, BROKEN_RULES[rule])
    with pytest.raises(ValidationError):
        Step.model_validate(stored)
    step = read_stored(run_folder / "plan.json", Plan, "").steps[0].step
    assert type(step) is Step
    assert type(step.expect) is Expect
    assert step.kind is Kind.REPLY
    assert step.speed == stored["speed"]
    assert step.prompt


def test_a_run_whose_plan_breaks_all_those_rules_is_analysed(run_folder, tmp_path):
    for keys in BROKEN_RULES.values():
        edit_first_step(run_folder, keys)
    store = Store(Home(tmp_path))
    words = Transcription(lambda: lambda *_: Transcript("It is 68."), {})
    (result,) = analyze(store, store.run(), words, Progress()).steps
    assert result.outcome == "pass"


def test_a_stored_pattern_that_cannot_be_compiled_is_named(run_folder, tmp_path):
    edit_first_step(run_folder, {"expect": {"matches": ["("]}})
    store = Store(Home(tmp_path))
    words = Transcription(lambda: lambda *_: Transcript("It is 68."), {})
    warnings = analyze(store, store.run(), words, Progress()).warnings
    assert any("The pattern '(' is damaged" in warning for warning in warnings)


@pytest.mark.parametrize(
    ("keys", "place"),
    [
        ({"speed": "fast"}, "step.speed"),
        ({"speed": float("nan")}, "step.speed"),
        ({"kind": "sing"}, "step.kind"),
        ({"expect": {"matches": [1]}}, "step.expect.matches.0"),
        ({"expect": []}, "step.expect"),
        ({"effect": {"within_s": None}}, "step.effect.within_s"),
        ({"cue_answer": {}}, "step.cue_answer.expect"),
    ],
)
def test_a_wrong_type_or_a_missing_key_is_named_as_damage(run_folder, keys, place):
    edit_first_step(run_folder, keys)
    with pytest.raises(InputError, match=rf"plan\.json: damaged at steps\.0\.{place}\. Remedy"):
        read_stored(run_folder / "plan.json", Plan, "Remedy")


def test_a_record_is_read_whatever_was_declared_of_its_subject(run_folder):
    record = json.loads((run_folder / "run.json").read_text())
    record["subject"] |= {"name": "", "wake_phrase": "?", "since_removed": 1}
    (run_folder / "run.json").write_text(json.dumps(record))
    assert read_stored(run_folder / "run.json", RunRecord, "").subject.wake_phrase == "?"


def test_a_timeline_is_read_where_a_backgrounds_pitch_and_its_speakers_add_up(tmp_path):
    source = {"sound": "hum", "duration_s": 1, "delivery": {"pitch_semitones": 8}}
    lines = [
        {"type": "background", "name": "tv", "n_frames": 9, "sha256": ""},
        {
            "type": "event",
            "background": "tv",
            "source": source,
            "start": 0,
            "n_frames": 9,
            "gain_db": 0,
        },
    ]
    (tmp_path / "timeline.jsonl").write_text("\n".join(map(json.dumps, lines)))
    soundscapes, _ = timeline.read(tmp_path / "timeline.jsonl")
    assert soundscapes["tv"].events[0].source.delivery.pitch_semitones == 8


def test_the_json_is_that_of_the_model_itself():
    class Strict(Stored):
        step: Step

    class Lenient(Stored):
        step: TypesOnly[Step]

    step = Step(
        id="a", kind="reply", say="ask", speed=1.1, expect={"number": 3}, timing={"quiet_s": 2}
    )
    written = Strict(step=step).model_dump_json()
    assert Lenient(step=step).model_dump_json() == written
    assert Lenient.model_validate_json(written).model_dump_json() == written


def strict_models(annotation):
    """Yields the YAML models that `annotation` would validate with all their rules."""
    if isinstance(annotation, type) and issubclass(annotation, Model):
        yield annotation
    elif isinstance(annotation, type) and issubclass(annotation, Stored):
        for field in annotation.model_fields.values():
            if TypesOnly.__metadata__[0] not in field.metadata:
                yield from strict_models(field.annotation)
    else:
        for argument in typing.get_args(annotation):
            yield from strict_models(argument)


@pytest.mark.parametrize("model", [Plan, RunRecord, TakeMetadata, Calibration, SoundEvent])
def test_no_stored_file_holds_a_yaml_model_with_its_rules(model):
    assert not list(strict_models(model))
