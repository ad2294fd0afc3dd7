"""The command in which a listener labels replies."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from prober.cli import options
from prober.errors import InputError

_VERDICTS = ("pass", "fail", "uncertain")


def _ask(play: Callable[[], None], speaker: str) -> dict[str, Any] | None:
    """None to skip the step."""
    choices = {choice[0]: choice for choice in (*_VERDICTS, "again", "skip")}
    verdict = "again"
    while verdict == "again":
        play()
        typed = click.Choice([*choices, *choices.values()], case_sensitive=False)
        question = "[p]ass, [f]ail, [u]ncertain, [a]gain or [s]kip"
        verdict = choices[click.prompt(question, type=typed, show_choices=False)[0]]
    if verdict == "skip":
        return None
    return {
        "verdict": verdict,
        "reason": click.prompt("Why"),
        "speaker": click.prompt("Who spoke the reply", speaker),
        "addressee": click.prompt("To whom", "unknown"),
    }


@click.command()
@options.run
@click.option(
    "--sample",
    "n_sampled",
    type=click.IntRange(0),
    default=3,
    metavar="N",
    help="Of the other replies. Default: 3.",
)
@click.option("--step", "name", metavar="ID", help="Only this step, even if it has a label.")
@click.option(
    "--output", metavar="NAME", help="The sound device to listen on. Default: the system's."
)
@click.option("--listener", metavar="NAME", help="Kept with the labels.")
@click.option(
    "--verdict",
    type=click.Choice(_VERDICTS, case_sensitive=False),
    help="Label --step without being asked.",
)
@click.option("--reason", metavar="TEXT", help="With --verdict.")
@click.option("--speaker", metavar="NAME", help="With --verdict.")
@click.option("--addressee", metavar="NAME", help="With --verdict.")
@click.pass_obj
def review(
    root: Path,
    /,
    run: str,
    n_sampled: int,
    name: str | None,
    output: str | None,
    listener: str | None,
    **given: str | None,
) -> None:
    """Listen to the doubtful replies of RUN and a sample of the rest, and label them."""
    from functools import partial

    from prober.audio import portaudio
    from prober.errors import suggest
    from prober.report.terminal import Terminal
    from prober.results import excerpt
    from prober.results.labels import Label, add_label, read_labels, to_review
    from prober.results.store import open_store

    if any(given.values()) and not (name and given["verdict"] and given["reason"]):
        raise click.UsageError("To label without being asked, give --step, --verdict and --reason.")
    store, terminal = open_store(root), Terminal()
    record = store.run(run)
    folder, calibration = store.run_folder(record.id), store.run_calibration(record)
    steps = to_review(record, read_labels(folder), n_sampled)
    if name:
        steps = [
            step for step in record.steps if name in (step.label, step.label.partition("/")[2])
        ]
        if len(steps) != 1:
            advice = suggest(name, {step.label for step in record.steps})
            raise InputError(f"--step: '{name}' is not one step of {record.id}. {advice}")
    if not (terminal.attended or given["verdict"]):
        heading = f"{len(steps)} to review. Run this in a terminal, or see --verdict."
        terminal.show([heading, *(step.label for step in steps)])
        return
    n_labelled = 0
    for number, step in enumerate(steps, 1):
        answers: dict[str, Any] | None = given
        if not given["verdict"]:
            # The machine's verdict is kept back, so that it does not lead the listener.
            asked = f"Asked: {step.words}" if step.words else "Nothing was asked."
            wanted = [f"A {step.kind} step."]
            if step.rubric:
                wanted.append(f"Rubric: {step.rubric}")
            terminal.show(["", f"{number}/{len(steps)} {step.label}", asked, *wanted])
            if not (calibration and (take := excerpt.stored_take(folder, step))):
                terminal.show(["Its audio was not kept."], "yellow")
                continue
            samples = excerpt.for_listening(take, calibration, step)
            answers = _ask(partial(portaudio.play, samples, output), "subject")
        if answers:
            label = Label(step=step.label, created=datetime.now(UTC), listener=listener, **answers)
            add_label(folder, label)
            verdict = f"{step.outcome}. {step.detail}"
            terminal.show([f"Stored beside the machine's verdict, which is: {verdict}"], "")
            n_labelled += 1
    terminal.show([f"{n_labelled} of {len(steps)} labelled."])
