"""The commands that run a suite."""

from pathlib import Path
from typing import Any

import click

from prober.cli import options


@click.command()
@click.pass_obj
def demo(root: Path) -> None:
    """See a regression found, with no hardware and no account."""
    from prober.api import wiring
    from prober.config.home import Home
    from prober.config.room import Microphone, Room, Site
    from prober.config.subject import Profile
    from prober.plan.selection import Selection
    from prober.report.terminal import Terminal
    from prober.results.promotion import promote
    from prober.results.store import Store
    from prober.simulate.script import Defect
    from prober.simulate.world import SENSITIVITY_DBFS

    home, suite, quick = Home(root), "room-checklist-en", Selection(quick=True)
    room = Room(character="reflective", microphone=Microphone(dbfs_at_94_db_spl=SENSITIVITY_DBFS))
    site, store = Site("reflective", room, 2.0, simulated=True), Store(home)
    with wiring.the_room(home, site), Terminal() as terminal:
        terminal.note("1. A simulated room, and a well-behaved assistant in it", "bold")
        store.calibration_file(site).unlink(missing_ok=True)
        first = wiring.session(home, site, suite, terminal, quick, Profile()).run()
        if first.status != "complete":
            raise KeyboardInterrupt
        promote(store, first, force=True)
        terminal.note(f"\n2. Run {first.id} is now the baseline", "bold")
        terminal.note("\n3. The same assistant, 600 ms slower and deaf to Stop", "bold")
        second = wiring.session(
            home, site, suite, terminal, quick, Profile(), frozenset({Defect.SLOW, Defect.IGNORES_STOP})
        ).run()
        terminal.note("\n4. What its owner would get", "bold")
    terminal.result(second)
    terminal.note("For the page with its audio: prober report")
    if second.status != "complete" or second.verdict != "regressed":
        terminal.note(f"The demo did not find the regression. See {store.run_folder(second.id)}.", "red")
        raise SystemExit(3)


@click.command()
@options.site
@options.suite
@options.simulate
@click.option("--deliver", is_flag=True, help="Send the roll-up over Telegram.")
@options.selection
@click.option("--dry-run", is_flag=True, help="Print the plan and its length. Plays nothing.")
@click.option("--setting", "settings", multiple=True, metavar="KEY=VALUE", help="Declare a setting of the subject.")
@click.option("--state", type=click.Choice(["warm", "cold"], case_sensitive=False), help="Declare its state.")
@click.option("--defect", "defects", multiple=True, metavar="NAME", help="Give the simulated subject a defect.")
@click.option("--manner", "manners", multiple=True, metavar="NAME", help="Give it an ordinary assistant's manner.")
@options.as_json
@click.pass_obj
def run(
    root: Path,
    /,
    room: str,
    distance_m: float,
    suite: str,
    simulate: bool,
    deliver: bool,
    dry_run: bool,
    settings: tuple[str, ...],
    state: str | None,
    defects: tuple[str, ...],
    manners: tuple[str, ...],
    as_json: bool,
    **chosen: Any,
) -> None:
    """Play a suite at the subject, and measure and judge what it does."""
    from dataclasses import replace
    from functools import partial

    from prober.api import wiring
    from prober.config.home import Home
    from prober.notify import telegram
    from prober.notify.outbox import Outbox
    from prober.plan.selection import Selection
    from prober.report.plans import describe_plan
    from prober.report.terminal import Terminal
    from prober.results.record import EXIT_CODES
    from prober.simulate.script import Defect, Manner, Trait

    for flag, names, known in (("--defect", defects, Defect), ("--manner", manners, Manner)):
        if set(names) - set(known) or (names and not simulate):
            raise click.UsageError(f"{flag} goes with --simulate, and is one of: {', '.join(known)}.")
    traits: frozenset[Trait] = frozenset(map(Defect, defects)) | frozenset(map(Manner, manners))
    if chosen["duration_s"] and chosen["repeat"] > 1:
        raise click.UsageError("Give --duration or --repeat, not both.")
    home = Home(root)
    site, chats = home.site(room, distance_m, simulate), home.settings().telegram
    subject = wiring.declared(home, options.pairs(settings), state)
    token = telegram.read_token(home, chats) if deliver else None
    outbox = Outbox(root)
    with Terminal() as terminal:
        session = wiring.session(home, site, suite, terminal, Selection(**chosen), subject, traits, dry_run)
        record = None
        if not dry_run:
            with wiring.the_room(home, site):
                record = replace(
                    session, on_start=partial(outbox.mark_report_pending, asked=True) if token else None
                ).run()
                terminal.result(record, as_json)
                if token:
                    from prober.daemon.jobs import send_pending_reports

                    send_pending_reports(session.store, terminal)
    if record is None:
        lines = describe_plan(session.plan, session.warnings())
        terminal.show([session.plan.model_dump_json(indent=1, ensure_ascii=True)] if as_json else lines, "")
        return
    if token:
        problems = telegram.deliver(chats, token, outbox)
        for problem in problems:
            terminal.note(f"Not delivered. {problem}", "red")
        if not problems:
            terminal.note("Delivered over Telegram.")
    raise SystemExit(EXIT_CODES[record.verdict])
