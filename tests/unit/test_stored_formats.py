"""A sample of each version of each stored file must open whole.

Never edit a sample: add a folder for a new version.
"""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from prober.asr.recogniser import Transcript
from prober.cli import cli
from prober.config.home import Home
from prober.daemon.status import DaemonState
from prober.files import read_stored
from prober.measure.calibration import Calibration
from prober.measure.stored_places import StoredPlaces
from prober.measure.take import TakeMetadata
from prober.notify.outbox import Chats, DigestEntry, Message, Told
from prober.notify.rig_watch import Breakdown
from prober.pipeline.analysis import analyze
from prober.pipeline.progress import Progress
from prober.pipeline.transcription import Transcription
from prober.plan import timeline
from prober.plan.plan import Plan
from prober.results.labels import Labels
from prober.results.record import Change, RunRecord
from prober.results.store import Baseline, Store
from prober.stimulus.packs import Pack
from prober.stimulus.pins import Pins
from prober.subject_log.events import SubjectLog

SAMPLES = Path(__file__).parents[1] / "stored"
HOMES = sorted(SAMPLES.glob("[0-9]"))  # the other folders hold the kinds of file that came later
MODELS = {
    "results/*/run.json": RunRecord,
    "results/*/plan.json": Plan,
    "results/*/labels.json": Labels,
    "results/*/subject-log.json": SubjectLog,
    "results/*/takes/*/take.json": TakeMetadata,
    "places/*/*.json": StoredPlaces,
    "calibration/*/*.json": Calibration,
    "baselines/*/*/*.json": Baseline,
    "fixtures/pins.json": Pins,
    "fixtures/packs/*/pack.json": Pack,
    "outbox/0*.json": Message,
    "outbox/*.rejected": Message,
    "outbox/told/*.json": Told,
    "results/*/journal.jsonl": Change,
    "outbox/chats.json": Chats,
    "outbox/digest/*.json": DigestEntry,
    "state/daemon.json": DaemonState,
    "state/broken/*.json": Breakdown,
}


def holds(now, then):
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    return (
        all(holds(*pair) for pair in zip(now, then, strict=True))
        if isinstance(then, list)
        else now == then
    )


@pytest.mark.parametrize("pattern", MODELS)
def test_nothing_in_a_stored_file_is_lost(pattern):
    paths = list(SAMPLES.glob(f"*/{pattern}"))
    assert paths
    for path in paths:
        stored = json.loads(path.read_text())
        assert stored.pop("schema_version")
        assert holds(read_stored(path, MODELS[pattern], "").model_dump(mode="json"), stored)


@pytest.mark.parametrize("home", HOMES, ids=lambda path: path.name)
def test_a_stored_home_is_shown_and_reported(home, tmp_path):
    shutil.copytree(home, tmp_path, dirs_exist_ok=True)
    for command in ("show", "report", "runs"):
        assert CliRunner().invoke(cli, ["--home", tmp_path, command]).exit_code == 0
    soundscapes, _ = timeline.read(next(home.glob(f"results/*/{timeline.TIMELINE_FILE}")))
    assert soundscapes["tv"].events


def test_a_simulated_take_that_the_first_release_wrote_is_analysed_to_the_same_result(tmp_path):
    shutil.copytree(SAMPLES / "1-with-audio", tmp_path, dirs_exist_ok=True)
    store = Store(Home(tmp_path))
    words = Transcription(lambda: lambda *_: Transcript("It is 68."), {})
    (then,), (now,) = store.run().steps, analyze(store, store.run(), words, Progress()).steps
    assert now.outcome == then.outcome == "pass"
    assert now.onset_ms == pytest.approx(then.onset_ms, abs=then.uncertainty_ms)
    assert now.echo_removed_db > 20
