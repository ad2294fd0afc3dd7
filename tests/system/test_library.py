"""The library: the examples of its page, its names and its errors."""

import re
import subprocess
import sys

import pytest
from homes import invoke, write
from records import record, result

import prober
from prober import locks
from prober.config.home import Home
from prober.results.store import Store

SCRIPT, TEST = re.findall(
    r"```python\n(.*?)```", (prober.SHIPPED / "docs/python.md").read_text(), re.DOTALL
)


@pytest.fixture(scope="module")
def after_the_script(tmp_path_factory):
    """Its folder and its process. It has no guard for `__main__`, as most scripts have none."""
    folder = tmp_path_factory.mktemp("library")
    write(folder / "my-rooms/prober.yaml", {"whisper_model": "tiny"})
    (folder / "example.py").write_text(SCRIPT)
    return folder, subprocess.run(
        [sys.executable, "example.py"], cwd=folder, capture_output=True, text=True
    )


@pytest.mark.slow
def test_the_pages_script_runs_once_and_prints_only_its_own_line(after_the_script):
    folder, done = after_the_script
    assert done.stderr == ""
    assert re.fullmatch(r"passed pass \d+00\.0\n", done.stdout)
    assert len(prober.Prober(folder / "my-rooms").runs()) == 1


@pytest.mark.proof
def test_the_pages_test_passes(after_the_script, monkeypatch):
    monkeypatch.chdir(after_the_script[0])
    exec(TEST, names := {})
    names["test_a_slower_subject_has_regressed"]()
    assert len(prober.Prober("my-rooms").runs()) == 3


def test_importing_the_package_loads_nothing_heavy():
    loaded = subprocess.check_output(
        [sys.executable, "-c", "import prober, sys; print(*sys.modules)"], text=True
    )
    assert not {"numpy", "pydantic", "click"} & set(loaded.split())


def test_every_public_name_is_there_and_no_other():
    assert all(getattr(prober, name) for name in prober.__all__)
    assert not hasattr(prober, "Session")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"distance": "far"}, "not a distance"),
        ({"room": "quite"}, "Did you mean 'quiet'"),
        ({"only": "arithmetik"}, "Did you mean 'arithmetic'"),
        ({"defects": "lazy"}, "There is no defect 'lazy'"),
        ({"defects": "slow", "simulate": False}, "Add simulate=True"),
        ({"repeat": 0}, "repeat of 1 or more"),
        ({"duration": "long"}, "not a length of time"),
        ({"sweep_snr_db": [12, 0]}, "three SNRs or more"),
        ({"positives": "nowhere"}, "no such folder"),
        ({"state": "hot"}, "neither 'warm' nor 'cold'"),
    ],
)
def test_an_argument_that_cannot_be_used_is_an_input_error(tmp_path, arguments, message):
    usual = {"room": "quiet", "distance": 2, "suite": "assistant-core", "simulate": True}
    with pytest.raises(prober.InputError, match=message):
        prober.Prober(tmp_path).run(**usual | arguments)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--defect slow", {"defects": "slow"}),
        ("--manner rude --simulate", {"manners": "rude", "simulate": True}),
        ("--repeat 0", {"repeat": 0}),
        ("--seed -1", {"seed": -1}),
        ("--duration long", {"duration": "long"}),
        ("--duration 5min --repeat 2", {"duration": 300, "repeat": 2}),
        ("--duration 5min --vary a=1,2", {"duration": 300, "vary": {"a": [1, 2]}}),
        ("--sweep-snr 12,0", {"sweep_snr_db": [12, 0]}),
        ("--sweep-snr 99,6,0", {"sweep_snr_db": [99, 6, 0]}),
        ("--sweep-cue 0,1@0", {"sweep_cue": ([0, 1], [0])}),
        ("--sweep-cue --sweep-snr 9,6,0", {"sweep_cue": ([1], [0]), "sweep_snr_db": [9, 6, 0]}),
        ("--vary a=1,1", {"vary": {"a": [1, 1]}}),
        ("--vary a=1,2 --setting a=3", {"vary": {"a": [1, 2]}, "settings": {"a": "3"}}),
        ("--positives nowhere", {"positives": "nowhere"}),
        ("--state hot", {"state": "hot"}),
        ("--simulate --log own.log", {"simulate": True, "log": "own.log"}),
    ],
)
def test_the_command_and_the_library_refuse_an_option_in_the_same_words(tmp_path, flags, options):
    with pytest.raises(prober.InputError) as caught:
        prober.Prober(tmp_path).run("quiet", "2m", **options)
    done = invoke(tmp_path, "run", "--room", "quiet", "--distance", "2m", *flags.split())
    assert (done.exit_code, done.stderr) == (2, f"prober: {caught.value}\n")
    assert not list(tmp_path.iterdir())


def test_a_home_that_is_given_keeps_its_settings_and_a_path_reads_them_anew(tmp_path):
    kept, anew = prober.Prober(Home(tmp_path)), prober.Prober(tmp_path)
    for library in (kept, anew):
        library.queue_reports()
    write(tmp_path / "prober.yaml", {"misspelt": 1})
    kept.queue_reports()
    with pytest.raises(prober.InputError, match="misspelt"):
        anew.queue_reports()


def test_a_misspelt_keyword_is_refused_and_not_ignored(tmp_path):
    with pytest.raises(TypeError, match="simulat"):
        prober.Prober(tmp_path).run("quiet", "2m", simulat=True)


def test_a_plan_takes_the_options_of_a_run_and_stores_nothing(tmp_path):
    chosen = {"quick": True, "sweep_snr_db": [0, 12, 6], "simulate": True}
    plan = prober.Prober(tmp_path).plan("quiet", "2m", "room-checklist-en", **chosen)
    assert {planned.step.snr_db for planned in plan.steps} >= {12, 6, 0}
    assert not list(tmp_path.iterdir())


def test_a_room_that_is_held_is_a_rig_error(tmp_path):
    with locks.trying(Home(tmp_path).room_lock), pytest.raises(prober.RigError) as caught:
        prober.Prober(tmp_path).calibrate("quiet", "2m", simulate=True)
    assert caught.value.reason is prober.Reason.RIG_IN_USE


def test_stored_runs_are_listed_promoted_and_compared_and_only_a_progress_hears_of_damage(
    tmp_path, capsys
):
    class Warnings(prober.Progress):
        def warn(self, text):
            warned.append(text)

    store, warned = Store(Home(tmp_path)), []
    for run_id, onset_ms in (("1", 800), ("2", 1800)):
        store.save_run(
            record(*(result(str(n), onset_ms=onset_ms + n) for n in range(5)), id=run_id)
        )
    write(store.run_folder("0") / "run.json", "{")
    home = prober.Prober(tmp_path)
    home.promote("1")
    assert home.compare("latest").regressed
    assert not home.compare("1", home.record("2")).regressed
    assert [run.id for run in home.runs()] == ["2", "1"]
    assert capsys.readouterr().err == ""
    prober.Prober(tmp_path, Warnings()).runs()
    assert len(warned) == 1
