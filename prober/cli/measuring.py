"""The commands that run a suite."""

from pathlib import Path

import click

from prober.cli import options


@click.command()
@click.pass_obj
def demo(root: Path) -> None:
    """See a regression found, with no hardware and no account."""
    from prober.cli import setup
    from prober.config.home import Home
    from prober.config.room import Microphone, Room, Site
    from prober.report.terminal import Terminal
    from prober.results.baseline import promote
    from prober.results.store import Store
    from prober.simulate.script import Manner
    from prober.simulate.world import SENSITIVITY_DBFS

    home, suite = Home(root), "room-checklist-en"
    room = Room(character="reflective", microphone=Microphone(dbfs_at_94_db_spl=SENSITIVITY_DBFS))
    site, store = Site("reflective", room, 2.0, simulated=True), Store(home)
    with Terminal() as terminal:
        terminal.note("1. A simulated room, and a well-behaved assistant in it", "bold")
        store.calibration_file(site).unlink(missing_ok=True)
        first = setup.session(home, site, suite, terminal).run()
        if first.status != "complete":
            raise KeyboardInterrupt
        promote(store, first)
        terminal.note(f"\n2. Run {first.id} is now the baseline", "bold")
        terminal.note("\n3. The same assistant, 600 ms slower and deaf to Stop", "bold")
        second = setup.session(home, site, suite, terminal, Manner(slower_s=0.6, obeys_stop=False)).run()
        terminal.note("\n4. What its owner would get", "bold")
    terminal.result(second)
    if second.status != "complete" or second.verdict != "regressed":
        terminal.note(f"The demo did not find the regression. See {store.run_folder(second.id)}.", "red")
        raise SystemExit(3)


@click.command()
@options.site
@options.suite
@options.simulate
@click.option("--deliver", is_flag=True, help="Send the roll-up over Telegram.")
@options.as_json
@click.pass_obj
def run(root: Path, room: str, distance_m: float, suite: str, simulate: bool, deliver: bool, as_json: bool) -> None:
    """Play a suite at the subject, and measure and judge what it does."""
    from prober.cli import setup
    from prober.config.home import Home
    from prober.report import telegram
    from prober.report.rollup import rollup
    from prober.report.terminal import Terminal
    from prober.results.record import EXIT_CODES

    home = Home(root)
    site, chats = home.site(room, distance_m, simulate), home.settings().telegram
    token = telegram.read_token(chats) if deliver else None
    with Terminal() as terminal:
        record = setup.session(home, site, suite, terminal).run()
    terminal.result(record, as_json)
    if token:
        problems = telegram.deliver(chats, token, rollup(record))
        for problem in problems:
            terminal.note(f"Not delivered. {problem}", "red")
        if not problems:
            terminal.note("Delivered over Telegram.")
    raise SystemExit(EXIT_CODES[record.verdict])
