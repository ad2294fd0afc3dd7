"""Every output of one stored run, whose transcripts are hostile: page, exports, terminal, and a listener's labels."""

import csv
import io
import json
import shutil
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from selenium import webdriver
from selenium.webdriver.support.ui import WebDriverWait
from sessions import session

from prober.audio import portaudio
from prober.cli import cli
from prober.config.home import Home
from prober.report.rollup import rollup
from prober.report.terminal import Terminal
from prober.results.promotion import promote
from prober.results.step_result import ModelVerdict
from prober.results.store import Store

SCRIPT, FORMULA = "<script>document.title='run'</script> [bold]x[/bold] \x1b[2J ]]>", "=1+1"


@pytest.fixture(scope="module")
def home(tmp_path_factory, rig):
    """A baseline that passed, and a later run whose first two steps need a listener."""
    folder = tmp_path_factory.mktemp("home")
    store = Store(Home(folder))
    first = session(folder, rig, "assistant-core", words="Yes, I hear you.", only=["liveness", "barge-in"]).run()
    promote(store, first)
    opinion = ModelVerdict(model="tiny", outcome="uncertain", reason=f"It says {SCRIPT}")
    changes = [
        {"transcript": SCRIPT, "outcome": first.steps[0].outcome.UNCERTAIN, "model_verdict": opinion},
        {"transcript": FORMULA},
    ]
    steps = [step.model_copy(update=change) for step, change in zip(first.steps, changes, strict=True)]
    shutil.copytree(store.run_folder(first.id), store.run_folder(f"{first.id}-2"))
    store.save_run(first.model_copy(update={"id": f"{first.id}-2", "steps": steps, "summary": None}))
    return folder


def prober(home, *arguments, typed=None):
    done = CliRunner().invoke(cli, ["--home", home, *arguments], input=typed)
    assert done.exit_code == 0, done.output
    return done.stdout


def test_the_page_opens_in_chromium_without_network_shows_text_as_text_and_plays_a_clip(home, needs):
    needs("chromedriver")
    options = webdriver.ChromeOptions()
    for flag in (
        *("headless", "no-sandbox", "disable-gpu", "no-first-run", "mute-audio", "disable-background-networking"),
        *(
            "disable-component-update",
            "host-resolver-rules=MAP * ~NOTFOUND",
            "autoplay-policy=no-user-gesture-required",
        ),
    ):
        options.add_argument(f"--{flag}")
    options.add_experimental_option("mobileEmulation", {"deviceMetrics": {"width": 360, "height": 740}})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        browser.get(f"file://{prober(home, 'report').strip()}")
        js = browser.execute_script
        assert browser.title.startswith("INCONCLUSIVE (SIMULATED)")
        assert js("return document.querySelector('blockquote').textContent") == SCRIPT
        assert js("return [document.scripts.length, performance.getEntriesByType('resource').length]") == [0, 0]
        assert js("return [...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
        assert js("return document.documentElement.scrollWidth") <= 360
        js("document.querySelector('audio').play()")
        WebDriverWait(browser, 60).until(lambda _: js("return document.querySelector('audio').currentTime > 0.2"))
        assert 3 < js("return document.querySelector('audio').duration") < 10


@pytest.mark.parametrize("kind", ["html", "junit", "csv"])
def test_the_shareable_form_holds_no_audio_and_no_words_and_is_labelled_simulated(home, kind):
    text = prober(home, "report", "--format", kind, "--shareable", "-o", "-")
    assert not any(secret in text for secret in ("document.title", FORMULA, "data:audio", "<polygon"))
    assert "simulated" in text.lower()


def test_the_exports_keep_transcripts_as_text(home):
    rows = list(csv.DictReader(io.StringIO(prober(home, "report", "--format", "csv", "-o", "-").lstrip("\ufeff"))))
    assert [row["transcript"] for row in rows] == [SCRIPT, f"'{FORMULA}"]
    assert float(rows[1]["cancel_ms"]) > 0
    suite = ElementTree.fromstring(prober(home, "report", "--format", "junit", "-o", "-")).find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["3", "0", "2"]
    assert suite.findtext("testcase/system-out").endswith(SCRIPT.replace("\x1b", " "))


def test_the_terminal_shows_transcripts_as_text_and_the_rollup_has_none(home):
    shown = prober(home, "show")
    assert (SCRIPT.replace("\x1b", " ") in shown, "\x1b" in shown) == (True, False)
    assert "not yet shown: 72 more trials" in shown
    assert "script" not in "".join(rollup(Store(Home(home)).run()))
    assert [run["verdict"] for run in json.loads(prober(home, "runs", "--json"))["runs"]] == ["inconclusive", "passed"]


def test_compare_puts_hard_constraints_first(home):
    lines = prober(home, "compare", *Store(Home(home)).run_ids()).splitlines()
    assert lines[1].split() == ["Hard", "constraints", "kept", "not", "shown"]


def test_review_plays_the_doubtful_reply_and_stores_labels_beside_the_record(home, monkeypatch):
    played, before = [], Store(Home(home)).run()
    assert "core/liveness" in prober(home, "review", "--sample", "0")
    monkeypatch.setattr(portaudio, "play", lambda samples, _output: played.append(abs(samples).max()))
    monkeypatch.setattr(Terminal, "attended", True)
    prober(home, "review", "--sample", "0", typed="a\nF\nMumbled.\n\nme\n")
    prober(home, "review", "--step", "liveness", "--verdict", "pass", "--reason", "Fine.")
    labels = json.loads((home / "results" / before.id / "labels.json").read_text())["labels"]
    assert [(one["verdict"], one["speaker"], one["addressee"]) for one in labels] == [
        ("fail", "subject", "me"),
        ("pass", None, None),
    ]
    assert (len(played), max(played) < 0.9, Store(Home(home)).run()) == (2, True, before)
    assert "0 of 0" in prober(home, "review", "--sample", "0")
