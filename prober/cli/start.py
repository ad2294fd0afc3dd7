"""The commands that get a tester started."""

import shutil
from pathlib import Path

import click

from prober import SHIPPED
from prober.cli.echo import echo

_SETTINGS = """\
# Every key is optional. The reference has them all.

# subject:
#   name: Robby
#   settings: {wake_mode: off, stay_with_partner: on, speech_pause_ms: 1200}
#   reset: ask

# quiet_hours: 22:00-7:00
# schedule:
#   - {suite: room-checklist, room: reflective, distance: 2m, times: ["9:00"]}
"""


@click.command()
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.pass_obj
def init(root: Path, folder: Path | None) -> None:
    """Make a home, with settings and rooms to edit. It overwrites nothing."""
    from prober.config.home import Home, yaml_files

    home = Home(folder or root)
    for name in ("rooms", "cases"):
        (home.root / name).mkdir(parents=True, exist_ok=True)
    if not home.settings_file():
        (home.root / "prober.yaml").write_text(_SETTINGS, encoding="utf-8")
    for name, path in yaml_files(SHIPPED / "rooms").items():
        if name not in yaml_files(home.root / "rooms"):
            shutil.copyfile(path, home.root / "rooms" / path.name)
    echo(f"{home.root.absolute()} is a home. Work in it, or name it with --home or PROBER_HOME.")
    echo("Next: put the names from `prober devices` into rooms/reflective.yaml, and run")
    echo("  prober run --room reflective --distance 2m")


@click.command()
@click.pass_obj
def models(root: Path) -> None:
    """Download Whisper and every suite's voices, for a room without internet."""
    from prober.api import wiring
    from prober.config.home import Home
    from prober.errors import InputError
    from prober.report.terminal import Terminal
    from prober.simulate.script import subject_voice
    from prober.stimulus import voices

    home = Home(root)
    home.require()
    instead, wanted = home.settings().voices, {subject_voice("en")}
    for suite in (home.suite(name)[1] for name in home.files("cases")):
        named = [clip.voice for clip in suite.clips.values()] + [one.voice for one in suite.speakers.values()]
        wanted |= {instead.get(voice, voice) for voice in (voices.default_voice(suite.language), *named) if voice}
    problems = {}
    with Terminal() as terminal:
        for name in ("Whisper", *sorted(wanted)):
            terminal.doing(f"fetching {name}")
            try:
                wiring.transcription(home, terminal).make() if name == "Whisper" else voices.make_ready(name)
                terminal.note(f"ok  {name}")
            except InputError as error:
                problems[name] = str(error)
    if problems:
        raise InputError("\n".join(problems.values()))
    echo("All models are here. Robby's packs come apart, with `prober fixtures fetch`.")
