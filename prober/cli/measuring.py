"""The commands that run a suite."""

from functools import partial
from pathlib import Path
from typing import Any

import click

import prober
from prober.cli import options

_DEMO_SUITE = "room-checklist-en"
_DEFAULT = click.core.ParameterSource.DEFAULT


@click.command()
@click.pass_obj
def demo(root: Path) -> None:
    """See a regression found, with no hardware and no account."""
    from dataclasses import replace

    from prober.api import attended
    from prober.api.request import RunRequest
    from prober.config.home import Home
    from prober.config.room import Microphone, Room, Site
    from prober.config.subject import Profile
    from prober.plan.selection import Selection
    from prober.report.terminal import Terminal
    from prober.results.store import Store
    from prober.simulate.script import Defect
    from prober.simulate.world import SENSITIVITY_DBFS

    home = Home(root)
    home.made_state()
    store = Store(home)
    # It reads no room file, so that it is the same in every home.
    room = Room(character="reflective", microphone=Microphone(dbfs_at_94_db_spl=SENSITIVITY_DBFS))
    site = Site("reflective", room, 2.0, simulated=True)
    sound = RunRequest(site, _DEMO_SUITE, Selection(quick=True), Profile())
    worse = replace(sound, traits=frozenset({Defect.SLOW, Defect.IGNORES_STOP}))
    with Terminal() as terminal:
        terminal.note("1. A simulated room, and a well-behaved assistant in it", "bold")
        store.calibration_file(site).unlink(missing_ok=True)
        first = attended.run(home, sound, terminal)
        if first.status != "complete":
            raise click.Abort
        prober.Prober(root, terminal).promote(first, force=True)
        terminal.note(f"\n2. Run {first.id} is now the baseline", "bold")
        terminal.note("\n3. The same assistant, 600 ms slower and deaf to Stop", "bold")
        second = attended.run(home, worse, terminal)
        terminal.note("\n4. What its owner would get", "bold")
    terminal.result(second)
    terminal.note("For the page with its audio: prober report")
    if second.status != "complete" or second.verdict != "regressed":
        folder = store.run_folder(second.id)
        terminal.note(f"The demo did not find the regression. See {folder}.", "red")
        raise SystemExit(3)


def _check_usage(chosen: dict[str, Any]) -> None:
    """The library refuses the same, but cannot name the flags."""
    from prober.simulate.script import Defect, Manner

    for name, known in (("defect", Defect), ("manner", Manner)):
        given = set(chosen[f"{name}s"])
        if given - set(known) or (given and not chosen["simulate"]):
            listed = ", ".join(known)
            raise click.UsageError(f"--{name} goes with --simulate, and is one of: {listed}.")
    if chosen["duration"] and chosen["repeat"] > 1:
        raise click.UsageError("Give --duration or --repeat, not both.")


def _given(chosen: dict[str, Any]) -> dict[str, Any]:
    """Returns the options that were typed."""
    source = click.get_current_context().get_parameter_source
    typed = {name: value for name, value in chosen.items() if source(name) is not _DEFAULT}
    return {"distance" if name == "distance_m" else name: value for name, value in typed.items()}


@click.command()
@options.optional_site
@options.suite
@options.simulate
@click.option("--deliver", is_flag=True, help="Send the roll-up over Telegram.")
@options.selection
@options.resume
@options.retry
@click.option("--dry-run", is_flag=True, help="Print the plan and its length. Plays nothing.")
@options.subject
@options.log
@options.as_json
@click.pass_obj
def run(
    root: Path,
    /,
    deliver: bool,
    resume: str | None,
    retry: str | None,
    dry_run: bool,
    as_json: bool,
    **chosen: Any,
) -> None:
    """Play a suite at the subject, and measure and judge what it does.

    It needs --room and --distance, unless it goes on from an earlier run.
    """
    earlier, given = resume or retry, _given(chosen)
    if resume and retry:
        raise click.UsageError("Give --resume or --retry. The second also plays what is left.")
    for name in ("room", "distance"):
        if not earlier and name not in given:
            raise click.UsageError(f"Missing option '--{name}'.")

    from prober.cli.run_terminal import RunTerminal
    from prober.report.plans import describe_plan
    from prober.results.record import EXIT_CODES

    _check_usage(chosen)
    with RunTerminal(root, as_json) as terminal:
        home = prober.Prober(root, terminal)
        if not dry_run:
            play = partial(home.resume if resume else home.retry, earlier) if earlier else home.run
            raise SystemExit(EXIT_CODES[play(deliver=deliver, **given).verdict])
        if earlier:
            plan = home.plan_again(
                earlier, "resume" if resume else "retry", deliver=deliver, **given
            )
        else:
            plan = home.plan(deliver=deliver, **given)
    if as_json:
        terminal.show([plan.model_dump_json(indent=1, ensure_ascii=True)], "")
    else:
        terminal.show(describe_plan(plan, plan.warnings), "")
