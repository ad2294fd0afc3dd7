"""What the tester chooses of a suite for one run, and the suite that comes of it."""

import fnmatch
import itertools
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from prober.audio import decoding
from prober.config.sounds import WAKE_PLACEHOLDER, Background, Clip
from prober.config.step import Kind, Step, longer_id, step_key
from prober.config.suite import Suite, Variant
from prober.config.yaml_file import suggest
from prober.errors import InputError
from prober.files import Stored

_AFTER_WAKE_PHRASE = "0.2s"  # under the shortest pause at which Robby ends a turn


class Selection(Stored):
    only: tuple[str, ...] = ()
    repeat: int = 1
    seed: int | None = None
    duration_s: float | None = None
    quick: bool = False
    held_out: bool = False
    sweep_snr_db: tuple[float, ...] = ()
    live: tuple[str, ...] = ()
    positives: Path | None = None
    negatives: Path | None = None
    stand_ins: bool = False

    @property
    def is_partial(self) -> bool:
        """Whether a run may leave out steps of its suite's form."""
        return bool(self.only or self.duration_s)

    @property
    def variant(self) -> str:
        """Runs of different variants play other things, so each has its own baseline."""
        chosen = {
            "quick": self.quick,
            "held-out": self.held_out,
            "sweep": self.sweep_snr_db,
            "live": self.live,
            "own-corpus": self.positives or self.negatives,
        }
        return "+".join(name for name, on in chosen.items() if on)


def _with_steps(suite: Suite, change: Callable[[str, Step], Iterable[Step]]) -> Suite:
    """Each step replaced by none, one or several. Whatever needed it then needs those."""
    became: dict[str, list[str]] = {}
    scenarios = []
    for scenario in suite.scenarios:
        steps: list[Step] = []
        for step in scenario.steps:
            needs = tuple(key for need in step.needs for key in became.get(step_key(scenario.id, need), ()))
            made = list(change(scenario.id, step.model_copy(update={"needs": needs})))
            became[step_key(scenario.id, step.id)] = [step_key(scenario.id, one.id) for one in made]
            steps += made
        if steps:
            scenarios.append(scenario.model_copy(update={"steps": tuple(steps)}))
    if not scenarios:
        raise InputError("That choice leaves no step to play. Choose more.")
    return suite.model_copy(update={"scenarios": tuple(scenarios)})


def _varied(suite: Suite, variant: Variant | None, flag: str) -> Suite:
    if variant is None:
        raise InputError(f"This suite has no form for {flag}. Leave the option out.")
    steps = {step.id: step for step in variant.steps}

    def change(_: str, step: Step) -> list[Step]:
        return [] if step.id in variant.skip else [steps.get(step.id, step).model_copy(update={"needs": step.needs})]

    return _with_steps(suite.model_copy(update={"clips": suite.clips | variant.clips}), change)


def _with_own_corpus(suite: Suite, positives: Path | None, negatives: Path | None) -> Suite:
    clips = {"positives": Clip(folder=positives)} if positives else {}
    backgrounds = {"negatives": Background(folder=negatives)} if negatives else {}
    for name in (clips.keys() - suite.clips.keys()) | (backgrounds.keys() - suite.backgrounds.keys()):
        raise InputError(f"This suite has nothing called '{name}' for --{name} to replace. Use --suite wake-word.")
    return suite.model_copy(update={"clips": suite.clips | clips, "backgrounds": suite.backgrounds | backgrounds})


def _speaker_in(path: Path) -> str:
    """The first folder names the speaker, or else the file's name up to a _, - or a digit after three letters."""
    return path.parts[0] if len(path.parts) > 1 else re.split(r"(?<=.)[-_ ]|(?<=\D\D\D)\d|^\d+$", path.stem)[0] or "?"


def _without_sets(suite: Suite) -> Suite:
    """A step that plays a set of clips becomes one step for each."""
    clips, members = dict(suite.clips), {}
    for name, clip in suite.clips.items():
        members[name] = {member: member for member in clip.each} or {"": name}
        if clip.folder:
            files = {path.relative_to(clip.folder): path for path in decoding.files_in(clip.folder)}
            members[name] = {":".join(inner.parts): f"{name}/{inner}" for inner in files}
            clips |= {f"{name}/{inner}": Clip(file=path, speaker=_speaker_in(inner)) for inner, path in files.items()}

    def change(_: str, step: Step) -> Iterable[Step]:
        items = [*step.say, step.cue]
        for choice in itertools.product(*(members.get(item or "", {"": item}).items() for item in items)):
            *say, cue = (member for _, member in choice)
            name = longer_id(step.id, "".join(f"-{label}" for label, _ in choice if label))
            yield step.model_copy(update={"id": name, "say": tuple(say), "cue": cue})

    return _with_steps(suite.model_copy(update={"clips": clips}), change)


def _woken(suite: Suite, phrase: str | None, cues: bool) -> Suite:
    """With the subject's wake phrase before each request, and wherever a text asks for it."""
    clips = {
        name: clip.model_copy(update={"text": clip.text.replace(WAKE_PLACEHOLDER, phrase or suite.wake_phrase)})
        if clip.text
        else clip
        for name, clip in suite.clips.items()
    }

    def change(_: str, step: Step) -> list[Step]:
        cue = suite.clips[step.cue] if phrase and cues and step.cue and step.kind is Kind.STOP else None
        if cue and cue.text and not (cue.file or cue.pack or WAKE_PLACEHOLDER in cue.text):
            clips[f"{step.cue}, woken"] = cue.model_copy(update={"text": f"{phrase}, {cue.text}"})
            step = step.model_copy(update={"cue": f"{step.cue}, woken"})
        wanted = suite.wake and step.kind.wants_speech if step.wake is None else step.wake
        if not (phrase and wanted and step.say) or WAKE_PLACEHOLDER in (suite.clips[step.say[0]].text or ""):
            return [step]
        first = clips[step.say[0]]
        name = " ".join(filter(None, ["wake phrase of", first.speaker, first.voice]))
        clips[name] = Clip(text=f"{phrase},", speaker=first.speaker, voice=first.voice)
        return [step.model_copy(update={"say": (name, _AFTER_WAKE_PHRASE, *step.say)})]

    return _with_steps(suite, change).model_copy(update={"clips": clips})


def _with_people(suite: Suite, names: tuple[str, ...]) -> Suite:
    """The prompts of those speakers are spoken by people, and those backgrounds are a real television."""
    known = {suite.clips[name].speaker for _, step in suite.steps() for name in step.said} | set(suite.backgrounds)
    for name in set(names) - known:
        raise InputError(f"--live: the suite has no speaker or background '{name}'. {suggest(name, known)}")

    def change(_: str, step: Step) -> list[Step]:
        # A person cannot keep a pause or a level exactly, and has no music to play.
        exact = step.turn or step.level_db or any(suite.clips[name].sound for name in step.said)
        live = step.live or any(suite.clips[name].speaker in names and not exact for name in step.said[-1:])
        levels = {"snr_db": None, "background_db_spl": None, "whole_background": False}
        # The subject may rightly ignore a synthetic voice that stands in for a person it knows.
        played = [*([] if live else step.said), *filter(None, [step.cue])]
        required = step.required and not any(suite.clips[name].speaker in names for name in played)
        return [
            step.model_copy(update={"live": live, "required": required} | (levels if step.background in names else {}))
        ]

    live = {name: Background(live=True) for name in names if name in suite.backgrounds}
    return _with_steps(suite.model_copy(update={"backgrounds": suite.backgrounds | live}), change)


def _keeping(suite: Suite, wanted: set[str]) -> Suite:
    """Those steps, and all that they need."""
    for scenario, step in reversed(list(suite.steps())):
        if step_key(scenario, step.id) in wanted:
            wanted.update(step_key(scenario, need) for need in step.needs)
    return _with_steps(suite, lambda scenario, step: [step] * (step_key(scenario, step.id) in wanted))


def _only(suite: Suite, patterns: tuple[str, ...]) -> Suite:
    names = {step_key(s, step.id): (s, step.id, step_key(s, step.id), step.group or s) for s, step in suite.steps()}
    wanted: set[str] = set()
    for pattern in patterns:
        if not (found := {key for key, own in names.items() if pattern in own or fnmatch.filter(own, pattern)}):
            known = set(itertools.chain(*names.values()))
            raise InputError(f"--only: no scenario, step or group is called '{pattern}'. {suggest(pattern, known)}")
        wanted |= found
    return _keeping(suite, wanted)


def _swept(suite: Suite, snrs_db: tuple[float, ...]) -> Suite:
    """Each request under a background at every SNR, as a diagnosis and not as a requirement."""
    requests = {
        (scenario, step.prompt, step.background, step.level_db): step_key(scenario, step.id)
        for scenario, step in reversed(list(suite.steps()))
        if step.kind is Kind.REPLY and step.snr_db is not None
    }
    swept = set(requests.values())
    if not swept:
        raise InputError("--sweep-snr: no chosen reply step has a background with an snr_db. Choose one that has.")

    def change(scenario: str, step: Step) -> list[Step]:
        if step_key(scenario, step.id) not in swept:
            return [step]
        keys = {"required": False, "any_order": False, "turn": None, "group": None}
        return [
            step.model_copy(update=keys | {"id": longer_id(step.id, f"@{snr:g}dB"), "snr_db": snr}) for snr in snrs_db
        ]

    def unchained(scenario: str, step: Step) -> list[Step]:
        needs = tuple(need for need in step.needs if step_key(scenario, need) not in swept)
        return [step.model_copy(update={"needs": needs})]

    return _with_steps(_with_steps(_keeping(suite, set(swept)), unchained), change)


def _with_inherited_settings(suite: Suite) -> Suite:
    """A scenario that goes on from the one before assumes its settings too, even where that one is left out."""
    scenarios, before = [], dict[str, str]()
    for scenario in suite.scenarios:
        before = ({} if scenario.reset else before) | scenario.settings
        scenarios.append(scenario.model_copy(update={"settings": before}))
    return suite.model_copy(update={"scenarios": tuple(scenarios)})


def _without_unused(suite: Suite) -> Suite:
    steps = [step for _, step in suite.steps()]
    backgrounds = {step.background: suite.backgrounds[step.background] for step in steps if step.background}
    used = {suite.end_reply_with, *(name for step in steps for name in (*step.said, step.cue))}
    used |= {name for background in backgrounds.values() for name in (*background.clips, *background.programme)}
    clips = {name: clip for name, clip in suite.clips.items() if name in used}
    return suite.model_copy(update={"clips": clips, "backgrounds": backgrounds})


def in_its_form(suite: Suite, chosen: Selection) -> Suite:
    """Quick, held out, both or neither."""
    if chosen.quick:
        suite = _varied(suite, suite.quick, "--quick")
    return _varied(suite, suite.held_out, "--held-out") if chosen.held_out else suite


def arrange(suite: Suite, chosen: Selection, wake_phrase: str | None, wake_cues: bool = False) -> Suite:
    """The suite as it will be played once, apart from its random order."""
    suite = in_its_form(_with_inherited_settings(suite), chosen)
    suite = _woken(_without_sets(_with_own_corpus(suite, chosen.positives, chosen.negatives)), wake_phrase, wake_cues)
    stop_cue = next((step.cue for _, step in suite.steps() if step.kind is Kind.STOP and not step.cue_answer), None)
    suite = suite.model_copy(
        update={
            "seed": suite.seed if chosen.seed is None else chosen.seed,
            "duration": chosen.duration_s or (None if chosen.repeat > 1 else suite.duration),
            "end_reply_with": suite.end_reply_with or stop_cue,
        }
    )
    suite = _with_people(suite, chosen.live)
    if chosen.only:
        suite = _only(suite, chosen.only)
    if chosen.sweep_snr_db:
        suite = _swept(suite, chosen.sweep_snr_db)
    return _without_unused(suite)
