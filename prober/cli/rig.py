"""The commands that set up and examine the test equipment."""

import sys
from pathlib import Path
from typing import Literal

import click

import prober
from prober.cli import options
from prober.cli.echo import echo
from prober.errors import InputError, ProberError


@click.command()
def devices() -> None:
    """List the sound devices, by the names that room files use."""
    from prober.audio.portaudio import SERVER_KINDS, behind_the_server, list_devices, route

    version, found = list_devices()
    echo(f"{'Outputs':>7} {'Inputs':>6}  Name" if found else "There is no sound device.")
    for device in found:
        default = f", default {' and '.join(device.default_for)}" if device.default_for else ""
        counts = device.n_channels
        name = f"{device.name}  [{device.host_api}{default}]"
        echo(f"{counts['output']:7} {counts['input']:6}  {name}")
        for direction in filter(counts.get, SERVER_KINDS):
            if direction in device.lacks_rate_for:
                echo(f"{'':18}{direction}: cannot be used, because it does not run at 48 kHz")
            if way := route(found, device, direction):
                real = way.current()
                unknown = "unknown, because `pactl` (of pulseaudio-utils) is missing or names none"
                leads_to = f"{real.name}, {real.n_channels} ch" if real else unknown
                echo(f"{'':18}{direction}: {leads_to}")
    for direction in SERVER_KINDS:
        for device in behind_the_server(found, direction):
            counts = device.n_channels
            echo(f"{counts['output']:7} {counts['input']:6}  {device.name}  [{device.host_api}]")
    echo(version)


@click.command()
@options.site
@options.simulate
@click.pass_obj
def calibrate(root: Path, room: str, distance_m: float, simulate: bool) -> None:
    """Measure a room and its rig. Plays noise for about a minute."""
    from prober.config.home import Home
    from prober.report.calibration import describe
    from prober.report.terminal import Terminal
    from prober.results.store import Store

    site, store = Home(root).site(room, distance_m, simulate), Store(Home(root))
    with Terminal() as terminal:
        calibration = prober.Prober(root, terminal).calibrate(room, distance_m, simulate=simulate)
    terminal.show([*describe(site, calibration), f"Stored as {store.calibration_file(site)}"])


@click.command()
@options.site
@click.option(
    "--reading", type=options.DECIBELS, help="What the meter showed, instead of being asked."
)
@click.option(
    "--weighting",
    type=click.Choice("ACZ", case_sensitive=False),
    default="A",
    help="The meter's. Default: A.",
)
@click.option(
    "--calibrator",
    type=options.DECIBELS,
    help="Listen to a calibrator of this level instead, such as 94.",
)
@options.simulate
@click.pass_obj
def level(
    root: Path,
    room: str,
    distance_m: float,
    reading: float | None,
    weighting: Literal["A", "C", "Z"],
    calibrator: float | None,
    simulate: bool,
) -> None:
    """Tie a calibration to dB SPL, with a sound level meter or a calibrator."""
    from prober.api.rig import device_for, the_room
    from prober.config.home import Home
    from prober.report.calibration import describe
    from prober.report.terminal import Terminal
    from prober.results.store import Store
    from prober.run import absolute_level

    if reading is not None and calibrator is not None:
        raise click.UsageError("Give --reading or --calibrator, not both.")
    home, terminal, asks = Home(root), Terminal(), sys.stdin.isatty() and reading is None
    site, store = home.site(room, distance_m, simulate), Store(home)
    if not (calibration := store.calibration(site)):
        path = store.calibration_file(site)
        raise InputError(f"{path}: this rig is not calibrated. Run `prober calibrate` first.")
    if calibrator is not None:
        terminal.note(
            "Seat the calibrator on the microphone and switch it on. "
            "Afterwards, put the microphone back."
        )
    else:
        terminal.note(
            f"Hold the meter (slow, {weighting}-weighted) where the subject listens. "
            f"Read it in the loud noise."
        )
    if asks:
        click.pause(err=True)
    click.get_current_context().with_resource(the_room(home, site))
    device = device_for(site, store)()
    if calibrator is not None:
        reference = absolute_level.from_calibrator(device, calibration, site.room, calibrator)
    else:
        absolute_level.play_meter_noise(device, calibration, site.room)
        if asks:
            question = "The meter's reading at the end, in dB"
            reading = click.prompt(question, type=options.DECIBELS, err=True)
        if reading is None:
            raise InputError(
                "The noise has played. "
                "Run this again with the meter's reading, as in --reading 64.5."
            )
        reference = absolute_level.from_meter(calibration, site.room, reading, weighting)
    calibration = calibration.model_copy(update={"level_reference": reference})
    store.save_calibration(site, calibration)
    caveat = "This holds until the input gain or the microphone changes."
    terminal.show([*describe(site, calibration), caveat])


@click.command()
@options.site
@options.suite
@options.simulate
@click.pass_obj
def doctor(root: Path, room: str, distance_m: float, suite: str, simulate: bool) -> None:
    """Check the rig by sound, and the models and fixtures, in under 30 s."""
    from prober.api.rig import device_for, the_room
    from prober.config.home import Home
    from prober.pipeline import preflight
    from prober.report.terminal import Terminal
    from prober.results.store import Store
    from prober.run.doctor import examine

    home, exit_codes = Home(root), []
    site, store = home.site(room, distance_m, simulate), Store(home)
    calibration = store.calibration(site)
    terminal = Terminal()
    click.get_current_context().with_resource(the_room(home, site))
    if simulate:
        terminal.show(["SIMULATED: this says nothing about a real rig."])
    for findings in (
        examine(device_for(site, store), site, calibration),
        preflight.check_models(home),
        preflight.check_fixtures(home, suite, simulate),
    ):
        try:
            for finding in findings:
                terminal.show([f"ok     {finding}"], "")
        except ProberError as error:
            terminal.show([f"FAULT  {error}"], "red")
            exit_codes.append(error.exit_code)
    if calibration is None:
        to_do = "This rig is not calibrated, so the other checks wait for `prober calibrate`."
        terminal.show([f"TO DO  {to_do}"], "yellow")
        exit_codes.append(3)
    raise SystemExit(min(exit_codes, default=0))
