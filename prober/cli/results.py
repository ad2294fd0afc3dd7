"""The commands that work on stored runs."""

from pathlib import Path

import click

from prober.cli import options


@click.group()
def baseline() -> None:
    """Set the run that later runs are compared with."""


@baseline.command()
@click.argument("run", default="latest")
@click.pass_obj
def promote(root: Path, run: str) -> None:
    """Make RUN (default: the latest) the baseline of its suite, room and distance."""
    from prober.config.home import Home
    from prober.results import baseline
    from prober.results.store import Store

    store = Store(Home(root))
    record = store.run(run)
    baseline.promote(store, record)
    which = "simulated baseline" if record.simulated else "baseline"
    click.echo(f"Run {record.id} ({record.verdict}) is now the {which} of {record.title}.")


@click.command()
@click.argument("run", default="latest")
@click.option("--suite", metavar="NAME", help="Judge the words by what this suite expects now.")
@options.as_json
@click.pass_obj
def analyze(root: Path, run: str, suite: str | None, as_json: bool) -> None:
    """Measure and judge RUN again from its audio, as a new record."""
    from prober.cli import setup
    from prober.config.home import Home
    from prober.report.terminal import Terminal
    from prober.results.record import EXIT_CODES
    from prober.results.store import Store
    from prober.run import analysis

    home = Home(root)
    store, current = Store(home), home.suite(suite)[1] if suite else None
    with Terminal() as terminal:
        record = analysis.analyze(store, store.run(run), setup.transcription(home, terminal), terminal, current)
    terminal.result(record, as_json)
    raise SystemExit(EXIT_CODES[record.verdict])


@click.command()
@options.suite
@click.pass_obj
def checklist(root: Path, suite: str) -> None:
    """Show which rooms and distances are done, and which are missing."""
    from prober.config.home import Home
    from prober.config.values import distance_label
    from prober.report.terminal import Terminal
    from prober.results.coverage import coverage
    from prober.results.store import Store

    home, terminal = Home(root), Terminal()
    home.require()
    cells = coverage(Store(home).runs(), home.suite(suite)[0], home.settings().checklist)
    rows = [[cell.room, distance_label(cell.distance_m), cell.state, cell.run or ""] for cell in cells]
    terminal.table(["Room", "Distance", "State", "Run"], rows)
    missing = [cell for cell in cells if not cell.done]
    lines = [f"{len(cells) - len(missing)} of {len(cells)} done."]
    for cell in missing[:1]:
        lines.append(
            f"Next: prober run --room {cell.room} --distance {distance_label(cell.distance_m)} --suite {suite}"
        )
    terminal.show(lines)
