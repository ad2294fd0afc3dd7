"""What a caller asks of one run, checked and in the forms that the other packages take."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypedDict, TypeVar

from prober.config.home import Home
from prober.config.room import Site
from prober.config.subject import Profile
from prober.config.values import parse_distance_m, parse_duration_s
from prober.errors import InputError
from prober.pipeline.continuation import Continued
from prober.plan.arms import MAX_ARMS
from prober.plan.invocation import Invocation
from prober.plan.selection import CueSweep, Selection
from prober.results.summary import MIN_SWEPT_SNRS
from prober.simulate.script import Defect, Manner, Trait

AnyPath = str | os.PathLike[str]
Names = str | Iterable[str]
_SWEPT_SNRS_DB = (-20, 60)  # the range of a step's `snr_db`
_CUE_MOMENTS_S = (0.5, 60)  # an answer's onset is not known any sooner
_CUE_LEVELS_DB = (-50, 20)  # the range of a step's `cue_level_db`
_Trait = TypeVar("_Trait", Defect, Manner)


class RunOptions(TypedDict, total=False):
    """The keywords of `Prober.run` and `Prober.plan`. Each is an option of `prober run`.

    Attributes:
        simulate: Use a simulated room and subject, and play no sound.
        only: Scenarios, steps or groups. What they need is played too.
        repeat: How often to play it all.
        duration: Instead of `repeat`, how long to go on, as in "30min". A number is seconds.
        seed: For another order of the steps, and other backgrounds.
        quick: The suite's short form.
        held_out: The suite's other scripts.
        sweep_snr_db: Three SNRs or more, to find the one at which half the requests succeed.
        sweep_cue: The moments in seconds and the levels in dB of a barge-in map, as in
            ([1, 2, 4], [0, -10, -20]).
        vary: The values of each setting of the subject that an experiment compares.
        live: Speakers or backgrounds that a person or a real television plays.
        positives: A folder with your utterances of the wake phrase.
        negatives: A folder with your audio that must not wake the subject.
        stand_ins: Synthesise clips that no pack holds, as a different corpus.
        move_on_early: Wait less after an answer that is plainly complete.
        settings: Of the subject, as they are now. They are kept in the record.
        state: Of the subject, for the record.
        log: The file to which the subject writes its own events.
        defects: Of a simulated subject, such as "slow".
        manners: Of a simulated subject, such as "filler".
    """

    simulate: bool
    only: Names
    repeat: int
    duration: str | float | None
    seed: int | None
    quick: bool
    held_out: bool
    sweep_snr_db: Iterable[float]
    sweep_cue: tuple[Iterable[float], Iterable[float]] | None
    vary: Mapping[str, Iterable[object]] | None
    live: Names
    positives: AnyPath | None
    negatives: AnyPath | None
    stand_ins: bool
    move_on_early: bool
    settings: Mapping[str, str] | None
    state: Literal["warm", "cold"] | None
    log: AnyPath | None
    defects: Names
    manners: Names


@dataclass(frozen=True)
class RunRequest:
    site: Site
    suite: str  # a name, or the path of a file
    selection: Selection = field(default_factory=Selection)
    subject: Profile | None = None  # None for that of the home's settings
    traits: frozenset[Trait] = frozenset()  # of a simulated subject
    invocation: Invocation | None = None  # None for the names of the site and of the suite
    continues: Continued | None = None


def site_of(home: Home, room: str, distance: str | float, simulate: bool) -> Site:
    try:
        distance_m = parse_distance_m(distance)
    except ValueError as error:
        raise InputError(f"distance: {error}") from None
    return home.site(room, distance_m, simulate)


def _names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _traits(kind: type[_Trait], names: Names) -> set[_Trait]:
    names = _names(names)
    for name in names:
        if name not in set(kind):
            what, known = kind.__name__.lower(), ", ".join(kind)
            raise InputError(f"There is no {what} '{name}'. Choose from: {known}.")
    return set(map(kind, names))


def _folder(path: AnyPath | None) -> Path | None:
    if path is None:
        return None
    folder = Path(path).expanduser().resolve()
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder. Check the name.")
    return folder


def _swept_snrs_db(given: Iterable[float]) -> tuple[float, ...]:
    snrs_db = sorted(set(map(float, given)), reverse=True)
    lowest, highest = _SWEPT_SNRS_DB
    if 0 < len(snrs_db) < MIN_SWEPT_SNRS or not all(lowest <= one <= highest for one in snrs_db):
        raise InputError(f"sweep_snr_db: give three SNRs or more, from {lowest} to {highest}.")
    return tuple(snrs_db)


def _cue_sweep(options: RunOptions) -> CueSweep | None:
    if not (given := options.get("sweep_cue")):
        return None
    if options.get("sweep_snr_db"):
        raise InputError("Sweep the cue or the SNR, not both.")
    after_s, levels_db = (tuple(sorted(set(map(float, values)))) for values in given)
    for values, (least, most), what in (
        (after_s, _CUE_MOMENTS_S, "moments in seconds"),
        (levels_db, _CUE_LEVELS_DB, "levels in dB"),
    ):
        if not (values and all(least <= value <= most for value in values)):
            raise InputError(f"--sweep-cue: give {what} from {least} to {most}.")
    return CueSweep(after_s=after_s, levels_db=levels_db[::-1])


def _varied(options: RunOptions) -> dict[str, tuple[str, ...]]:
    varied = {}
    for key, given in (options.get("vary") or {}).items():
        values = tuple(str(one).strip() for one in ([given] if isinstance(given, str) else given))
        if not (key and values and all(values)):
            raise InputError(
                "--vary: write a setting and its values, like speech_pause_ms=300,700."
            )
        if len({value.lower() for value in values}) < len(values):
            raise InputError(f"--vary: {key} has the same value twice. Remove one.")
        if key in (options.get("settings") or {}):
            raise InputError(f"{key} is given by --setting and by --vary. Remove one.")
        varied[key] = values
    if (n_arms := math.prod(map(len, varied.values()))) > MAX_ARMS:
        raise InputError(f"--vary: that makes {n_arms} arms. Choose at most {MAX_ARMS}.")
    if varied and options.get("duration"):
        raise InputError("Every arm must play the same steps, so give --repeat and no --duration.")
    return varied


def _selection(options: RunOptions) -> Selection:
    repeat, duration, seed = options.get("repeat", 1), options.get("duration"), options.get("seed")
    if repeat < 1 or (duration and repeat > 1) or (seed or 0) < 0:
        raise InputError("Give a repeat of 1 or more or else a duration, and a seed of 0 or more.")
    try:
        duration_s = None if duration is None else parse_duration_s(duration)
    except ValueError as error:
        raise InputError(f"duration: {error}") from None
    return Selection(
        only=_names(options.get("only", ())),
        repeat=repeat,
        seed=seed,
        duration_s=duration_s,
        quick=options.get("quick", False),
        held_out=options.get("held_out", False),
        sweep_snr_db=_swept_snrs_db(options.get("sweep_snr_db", ())),
        sweep_cue=_cue_sweep(options),
        vary=_varied(options),
        live=_names(options.get("live", ())),
        positives=_folder(options.get("positives")),
        negatives=_folder(options.get("negatives")),
        stand_ins=options.get("stand_ins", False),
        move_on_early=options.get("move_on_early", False),
    )


def _findable(home: Home, name: str) -> str:
    """Makes the path of a room's or a suite's file absolute, unless it counts from the home."""
    is_elsewhere = Path(name).is_file() and not (home.root / name).is_file()
    return str(Path(name).absolute()) if is_elsewhere and Path(name).suffix else name


def _invocation(home: Home, room: str, suite: str, options: RunOptions) -> Invocation:
    if (state := options.get("state")) not in (None, "warm", "cold"):
        raise InputError(f"state: '{state}' is neither 'warm' nor 'cold'.")
    return Invocation(
        room=_findable(home, room),
        suite=_findable(home, suite),
        simulate=options.get("simulate", False),
        settings={key: str(value) for key, value in (options.get("settings") or {}).items()},
        state=state,
        defects=_names(options.get("defects", ())),
        manners=_names(options.get("manners", ())),
    )


def _subject(home: Home, asked: Invocation, log: AnyPath | None) -> Profile:
    """The subject's profile, with what was declared for this run."""
    profile = home.settings().subject
    changes: dict[str, object] = {
        "settings": profile.settings | asked.settings,
        "state": asked.state or profile.state,
    }
    if log:
        changes |= {"log_file": Path(log).expanduser().absolute(), "log_command": None}
    return profile.model_copy(update=changes)


def run_request(
    home: Home, room: str, distance: str | float, suite: str, options: RunOptions
) -> RunRequest:
    """Raises `InputError` for a value that cannot be used, and `TypeError` for an unknown key."""
    if unknown := sorted(options.keys() - RunOptions.__optional_keys__):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    asked = _invocation(home, room, suite, options)
    simulate = asked.simulate
    defects, manners = _traits(Defect, asked.defects), _traits(Manner, asked.manners)
    traits: frozenset[Trait] = frozenset({*defects, *manners})
    if traits and not simulate:
        raise InputError("Defects and manners are those of a simulated subject. Add simulate=True.")
    if simulate and options.get("log"):
        raise InputError("The simulated subject writes no log. Leave --log out.")
    selection = _selection(options)
    site = site_of(home, room, distance, simulate)
    subject = _subject(home, asked, options.get("log"))
    return RunRequest(site, suite, selection, subject, traits, asked)


def options_of(selection: Selection, asked: Invocation) -> RunOptions:
    """Returns the options that ask for a stored run again."""
    sweep = selection.sweep_cue
    return RunOptions(
        simulate=asked.simulate,
        only=selection.only,
        repeat=selection.repeat,
        duration=selection.duration_s,
        seed=selection.seed,
        quick=selection.quick,
        held_out=selection.held_out,
        sweep_snr_db=selection.sweep_snr_db,
        sweep_cue=(sweep.after_s, sweep.levels_db) if sweep else None,
        vary=selection.vary,
        live=selection.live,
        positives=selection.positives,
        negatives=selection.negatives,
        stand_ins=selection.stand_ins,
        move_on_early=selection.move_on_early,
        settings=asked.settings,
        state=asked.state,
        defects=asked.defects,
        manners=asked.manners,
    )
