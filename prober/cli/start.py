"""The commands that get a tester started."""

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

import prober
from prober.cli import options
from prober.cli.echo import echo

# By the assistant's language: the suite of the first prompt, and the one to run next.
_SUITES = {"de": ("hello", prober.DEFAULT_SUITE), "en": ("hello-en", "assistant-core")}
_USUAL_ROOM, _USUAL_DISTANCE = "reflective", "2m"


@dataclass
class _Answers:
    """The flags of `init`. At a terminal, it asks for those that are None."""

    room: str | None
    output: str | None
    input: str | None
    distance_m: float | None
    beside: str | None
    language: str | None
    wake_phrase: str | None
    sound_check: bool
    first_prompt: bool | None


def _wake_phrase(text: str) -> str:
    """Raises `ValueError` for a phrase that prober.yaml would refuse."""
    if text and not any(map(str.isalnum, text)):
        raise ValueError("A wake phrase needs a word.")
    return " ".join(text.split())


def _ask(folder: Path, given: _Answers) -> None:
    """Fills in what is missing. Nothing is written meanwhile, so Ctrl-C leaves nothing behind."""
    from prober.api.new_home import check_room_name
    from prober.cli import guide
    from prober.config.home import Home
    from prober.config.values import parse_distance_m

    def room_name(name: str) -> str:
        check_room_name(Home(folder), name)
        return name

    question = "Is the room quiet (furnished) or reflective (bare)? Or give it a name"
    given.room = (
        room_name(given.room) if given.room else guide.ask(question, _USUAL_ROOM, room_name)
    )
    given.output, given.input = guide.devices(given.output, given.input, given.sound_check)
    echo()
    question = "How far is the loudspeaker from the assistant?"
    given.distance_m = given.distance_m or guide.ask(question, _USUAL_DISTANCE, parse_distance_m)
    if not given.beside:
        question = "Is the microphone about 30 cm beside the assistant, or by the loudspeaker?"
        answer = guide.choose(question, "assistant", "loudspeaker")
        given.beside = "subject" if answer == "assistant" else answer
    given.language = given.language or guide.choose("Which language does it speak?", *_SUITES)
    if given.wake_phrase is None:
        given.wake_phrase = guide.ask("Its wake phrase, or Enter for none", "", _wake_phrase)
    if given.first_prompt is None:
        echo("\nThe prober can now calibrate, with a minute of noise, and ask one question.")
        question = "Is the assistant listening, and the room quiet?"
        given.first_prompt = guide.choose(question, "yes", "skip") == "yes"


def _play_first_prompt(folder: Path, room: str, distance: str, suite: str) -> int:
    """Returns the exit code."""
    from prober.report.tables import timing_text
    from prober.report.terminal import Terminal
    from prober.results.record import EXIT_CODES

    with Terminal() as terminal:
        record = prober.Prober(folder, terminal).run(room, distance, suite)
    (step,) = record.steps
    if record.verdict == "passed":
        echo(f"\nThe room works, and the assistant answered: {timing_text(step)}.")
    else:
        echo(f"\nThat did not work yet. {step.detail}")
        if step.outcome.failed:
            echo("Check that the assistant is listening, its wake phrase, and the volume.")
    return EXIT_CODES[record.verdict]


@click.command()
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option("--room", metavar="NAME", help=f"The room to set up. Default: {_USUAL_ROOM}.")
@click.option("--output", metavar="NAME", help="The loudspeaker's device.")
@click.option("--input", metavar="NAME", help="The microphone's device.")
@click.option(
    "--distance",
    "distance_m",
    callback=options.parse_distance,
    metavar="2m",
    help="From the loudspeaker to the subject.",
)
@click.option(
    "--beside",
    type=click.Choice(["subject", "loudspeaker"], case_sensitive=False),
    help="Where the microphone stands.",
)
@click.option(
    "--language", type=click.Choice(list(_SUITES), case_sensitive=False), help="The assistant's."
)
@click.option(
    "--wake-phrase", type=_wake_phrase, metavar="TEXT", help="The assistant's, or '' for none."
)
@click.option(
    "--sound-check/--no-sound-check",
    default=True,
    help="At a terminal: try the loudspeaker, the microphone and the volume.",
)
@click.option(
    "--first-prompt/--no-first-prompt", default=None, help="Calibrate, and measure one reply."
)
@click.pass_obj
def init(root: Path, /, folder: Path | None, **flags: Any) -> None:
    """Make a home, and set up a room in it by answering a few questions.

    Without a terminal it asks nothing, and plays only with --first-prompt. It overwrites nothing
    that you wrote.
    """
    from prober.api.new_home import RoomAnswers, make_home
    from prober.config.home import Home
    from prober.config.values import distance_label

    given, folder = _Answers(**flags), (folder or root).absolute()
    if sys.stdin.isatty() and sys.stdout.isatty():
        _ask(folder, given)
    room = RoomAnswers(given.room or _USUAL_ROOM, given.output, given.input, given.beside)
    is_described = given.room or given.output or given.input or given.beside
    make_home(Home(folder), room if is_described else None, given.wake_phrase)
    echo(f"{folder} is a home. Work in it, or name it with --home or PROBER_HOME.")

    distance = distance_label(given.distance_m) if given.distance_m else _USUAL_DISTANCE
    first, suite = _SUITES[given.language or "de"]
    code = _play_first_prompt(folder, room.name, distance, first) if given.first_prompt else 0
    command = ["prober", "run", "--room", room.name, "--distance", distance]
    if code or suite != prober.DEFAULT_SUITE:
        command += ["--suite", first if code else suite]
    if given.output and given.input:
        echo("Try again with" if code else "Next:")
    else:
        echo(f"Next: put the names from `prober devices` into rooms/{room.name}.yaml, and run")
    if is_described and folder != root:
        echo(f"  cd {shlex.quote(str(folder))}")
    echo(f"  {shlex.join(command)}")
    raise SystemExit(code)


@click.command()
@click.pass_obj
def models(root: Path) -> None:
    """Download Whisper and every suite's voices, for a room without internet."""
    from prober.api.models import transcription
    from prober.config.home import Home
    from prober.errors import InputError
    from prober.report.terminal import Terminal
    from prober.simulate.script import subject_voice
    from prober.stimulus import voices

    home = Home(root)
    home.require()
    instead, wanted = home.settings().voices, set()
    for suite in (home.suite(name)[1] for name in home.files("cases")):
        named: list[str | None] = [
            voices.default_voice(suite.language),
            subject_voice(suite.language),
        ]
        named += [clip.voice for clip in suite.clips.values()]
        named += [speaker.voice for speaker in suite.speakers.values()]
        wanted |= {instead.get(voice, voice) for voice in named if voice}
    problems = {}
    with Terminal() as terminal:
        for name in ("Whisper", *sorted(wanted)):
            terminal.doing(f"fetching {name}")
            try:
                if name == "Whisper":
                    transcription(home, terminal).make()
                else:
                    voices.make_ready(name)
                terminal.note(f"ok  {name}")
            except InputError as error:
                problems[name] = str(error)
    if problems:
        raise InputError("\n".join(problems.values()))
    echo("All models are here. Robby's packs come apart, with `prober fixtures fetch`.")
