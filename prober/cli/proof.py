"""The commands that prove the prober's accuracy."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

import prober
from prober.cli import options
from prober.cli.echo import echo

if TYPE_CHECKING:
    from prober.report.terminal import Terminal
    from prober.verify.cells import GridCell
    from prober.verify.errors import ErrorSummary


@click.command()
@click.option(
    "--room", metavar="NAME", help="Take the devices from this room file. Default: the system's."
)
@click.option(
    "--gap",
    default="0.1m",
    callback=options.parse_distance,
    help="From its loudspeaker to its microphone.",
)
@click.pass_obj
def subject(root: Path, room: str | None, gap: float) -> None:
    """Be the reference assistant for `prober verify`. Run it on the second machine."""
    from contextlib import closing, suppress

    from prober.config.home import Home
    from prober.config.room import Audio
    from prober.run.devices import open_device
    from prober.simulate import reference
    from prober.simulate.subject import Action
    from prober.stimulus import fixtures
    from prober.verify.live_subject import LiveSubject

    def tell(action: Action) -> None:
        what = "stops" if action.reaction.say is None else f"answers prompt {action.reaction.clip}"
        late = "" if action.on_time else ": NOT DONE, because this device's delay leaves no time"
        echo(f"{what} after {action.reaction.after_s * 1000:.0f} ms{late}")

    audio = Home(root).site(room, 1.0).room.audio if room else Audio()
    script = reference.live_script(fixtures.load(reference.suite(None)))
    with closing(open_device(audio)) as device, suppress(KeyboardInterrupt):
        live = LiveSubject(device, audio, script, gap)
        echo(f"Ready. This device's delay is {live.measure_delay() * 1000:.1f} ms. Ctrl-C ends it.")
        live.serve(tell)


def _simulated(grid: "list[GridCell]", terminal: "Terminal") -> "list[ErrorSummary]":
    from prober.verify.cells import summaries
    from prober.verify.grid import run_cell

    errors = {}
    for index, cell in enumerate(grid):
        terminal.doing(f"{index + 1}/{len(grid)} {cell.label}")
        errors[cell] = run_cell(cell)
    return summaries(errors)


@click.command()
@click.option("--room", metavar="NAME", help="A file of rooms/. Needed unless --simulate.")
@click.option(
    "--distance", "distance_m", default="2m", callback=options.parse_distance, help="Default: 2m."
)
@click.option(
    "--snr",
    "snrs_db",
    type=click.IntRange(-10, 40),
    multiple=True,
    help="Play a television at this SNR.",
)
@click.option(
    "--simulate",
    is_flag=True,
    help="Use a grid of simulated rooms, and compare with other methods.",
)
@click.option(
    "--reverberation",
    type=click.FloatRange(0.2, 1.5),
    multiple=True,
    help="A room of the grid, in seconds.",
)
@click.option(
    "--impulse-response",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    multiple=True,
    help="A room of the grid, as measured at --distance.",
)
@click.option(
    "--condition",
    "conditions",
    metavar="NAME",
    multiple=True,
    help="Only this part of the grid: good, ordinary, or one ordinary condition, such as warmer.",
)
@click.option(
    "--seeds", type=click.IntRange(1, 100), help="Runs in each cell of the grid. Default: 1."
)
@options.as_json
@click.pass_obj
def verify(
    root: Path,
    room: str | None,
    distance_m: float,
    snrs_db: tuple[float, ...],
    simulate: bool,
    reverberation: tuple[float, ...],
    impulse_response: tuple[Path, ...],
    conditions: tuple[str, ...],
    seeds: int | None,
    as_json: bool,
) -> None:
    """Measure this rig's own timing error, against `prober subject`."""
    from prober.config.home import Home
    from prober.report.terminal import Terminal
    from prober.verify import cells
    from prober.verify.errors import PROBER
    from prober.verify.real_rig import verify_rig
    from prober.verify.table import table

    if simulate == bool(room):
        raise click.UsageError("Give either --room or --simulate.")
    if room and (reverberation or impulse_response or conditions or seeds):
        raise click.UsageError(
            "--reverberation, --impulse-response, --condition and --seeds go with --simulate."
        )
    if unknown := [name for name in conditions if name not in cells.CHOICES]:
        known = ", ".join(cells.CHOICES)
        raise click.UsageError(f"There is no --condition '{unknown[0]}'. Choose from: {known}.")
    with Terminal() as terminal:
        if room is None:
            rooms: tuple[float | Path, ...] = (
                *reverberation,
                *impulse_response,
            ) or cells.REVERBERATIONS_S
            grid = cells.cells(conditions, rooms, snrs_db or cells.SNRS_DB, distance_m, seeds or 1)
            summaries = _simulated(grid, terminal)
        else:
            site = Home(root).site(room, distance_m)
            summaries = list(verify_rig(prober.Prober(root, terminal), site, snrs_db or [None]))
    if as_json:
        rows = [row.model_dump() for row in summaries]
        echo(json.dumps({"simulated": simulate, "rows": rows}, indent=1))
    else:
        heading = "Timing error in ms (SIMULATED)" if simulate else "Timing error in ms"
        terminal.show([heading, *table(summaries)])
    if any(row.n_false for row in summaries if row.method == PROBER):
        terminal.note("A reply was reported where there was none.", "yellow")
    if any(row.n_missed for row in summaries if row.method == PROBER):
        advice = "" if simulate else " Is `prober subject` running?"
        terminal.note(f"Some timings were not measured.{advice}", "yellow")
        raise SystemExit(3)
