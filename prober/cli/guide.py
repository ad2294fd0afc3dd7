"""The questions of `prober init` at a terminal, which lead to a working room."""

from collections.abc import Callable
from typing import TypeVar

import click
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from prober.audio import portaudio
from prober.audio.portaudio import DeviceInfo, Direction
from prober.cli.echo import echo
from prober.config.room import Audio
from prober.errors import InputError, RigError
from prober.measure.faults import NOISELESS_DBFS
from prober.outcomes import Reason
from prober.run import sound_check

_METER_S = 5.0
_METER_RANGE_DB = 70.0
_CLIPPING_DBFS = -0.5
_ROLES: dict[Direction, str] = {"output": "loudspeaker", "input": "microphone"}

T = TypeVar("T")


def ask(question: str, default: str, read: Callable[[str], T]) -> T:
    """Asks until `read` takes the answer."""
    while True:
        try:
            return read(click.prompt(question, default, show_default=bool(default)).strip())
        except (InputError, ValueError) as error:
            echo(f"  {error}")


def choose(question: str, *choices: str) -> str:
    """The first choice is the default, and a choice's first letters are enough."""

    def read(answer: str) -> str:
        fitting = [one for one in choices if one.startswith(answer.lower())]
        if len(fitting) != 1:
            raise ValueError(f"Answer {' or '.join(choices)}.")
        return fitting[0]

    return ask(f"{question} ({', '.join(choices)})", choices[0], read)


def _described(devices: list[DeviceInfo], device: DeviceInfo, direction: Direction) -> str:
    way = portaudio.route(devices, device, direction)
    real = way.current() if way and not way.chosen else None
    return f"{device.name} (now {real.name})" if real else device.name


def _device(direction: Direction) -> str:
    """Lists the devices anew, since one may just have been plugged in. Returns the chosen name."""
    _, devices = portaudio.list_devices()
    usable = [
        device
        for device in devices + portaudio.behind_the_server(devices, direction)
        if device.n_channels[direction] and direction not in device.lacks_rate_for
    ]
    if not usable:
        raise RigError(Reason.DEVICE_MISSING, f"There is no {_ROLES[direction]}.")
    usable.sort(key=lambda one: (direction not in one.default_for, one.name.endswith(".monitor")))
    echo()
    for number, device in enumerate(usable, 1):
        echo(f"  {number}. {_described(devices, device, direction)}")
    question = f"Which is the {_ROLES[direction]}?"
    chosen: int = click.prompt(question, 1, type=click.IntRange(1, len(usable)))
    return usable[chosen - 1].name


def _loudspeaker_works(audio: Audio) -> bool:
    answer = "again"
    while answer == "again":
        echo("Playing three soft notes on the left channel.")
        sound_check.play(audio, sound_check.soft_notes())
        answer = choose("Did they come from the loudspeaker?", "yes", "again", "no")
    return answer == "yes"


def _meter(audio: Audio) -> float:
    """Shows the level while it listens, and returns the highest peak in dBFS."""
    peaks_dbfs = []
    with Live(console=Console(), auto_refresh=False) as live:
        for peak_dbfs in sound_check.microphone_peaks_dbfs(audio, _METER_S):
            peaks_dbfs.append(peak_dbfs)
            bar = ProgressBar(_METER_RANGE_DB, max(_METER_RANGE_DB + peak_dbfs, 0), width=40)
            row = Table.grid(padding=(0, 1))
            row.add_row(f"  {max(peak_dbfs, -99):4.0f} dBFS", bar)
            live.update(row, refresh=True)
    return max(peaks_dbfs)


def _microphone_works(audio: Audio) -> bool:
    answer = "again"
    while answer == "again":
        echo(f"Speak or clap for {_METER_S:g} s. Nothing is recorded.")
        peak_dbfs = _meter(audio)
        choices = ("yes", "again", "no")
        if peak_dbfs < NOISELESS_DBFS:
            echo(f"The microphone gives silence. {Reason.MICROPHONE_DEAD.remedy}")
            choices = ("no", "again", "yes")
        elif peak_dbfs > _CLIPPING_DBFS:
            echo("That clipped. If it was only speech, turn the input gain down.")
        answer = choose("Did the bar follow you?", *choices)
    return answer == "yes"


def _set_the_volume(audio: Audio) -> None:
    echo("\nNext comes noise, as loud as the prompts will be.")
    echo("Set the volume so that it is as loud as a person talking.")
    answer = choose("Play it?", "yes", "no")
    while answer in ("yes", "again"):
        sound_check.play(audio, sound_check.noise_like_speech())
        answer = choose("Is it as loud as a person?", "done", "again")


def devices(output: str | None, input_: str | None, check: bool) -> tuple[str, str]:
    """Returns the loudspeaker and the microphone. It asks for those not given, or that fail."""
    output, input_ = output or _device("output"), input_ or _device("input")
    tests: dict[Direction, Callable[[Audio], bool]] = {
        "output": _loudspeaker_works,
        "input": _microphone_works,
    }
    names: dict[Direction, str] = {"output": output, "input": input_}
    to_test = list(tests) if check else []
    while to_test:
        try:
            if tests[to_test[0]](Audio(output=names["output"], input=names["input"])):
                to_test.pop(0)
            else:
                names[to_test[0]] = _device(to_test[0])
        except RigError as error:  # either device may be at fault
            echo(str(error))
            names, to_test = {direction: _device(direction) for direction in tests}, list(tests)
    if check:
        _set_the_volume(Audio(output=names["output"], input=names["input"]))
    return names["output"], names["input"]
