"""The commands that work on stored runs."""

from pathlib import Path

import click


@click.group()
def baseline() -> None:
    """Set the run that later runs are compared with."""


@baseline.command()
@click.argument("run", default="latest")
@click.pass_obj
def promote(root: Path, run: str) -> None:
    """Make RUN (default: the latest) the baseline of its suite, room and distance."""
    from prober.config.home import Home
    from prober.config.values import distance_label
    from prober.results import baseline
    from prober.results.store import Store

    store = Store(Home(root))
    record = store.run(run)
    baseline.promote(store, record)
    which = "simulated baseline" if record.simulated else "baseline"
    place = f"{record.suite} in {record.room} at {distance_label(record.distance_m)}"
    click.echo(f"Run {record.id} ({record.verdict}) is now the {which} of {place}.")
