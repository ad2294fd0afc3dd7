"""The reference exchange: prompts that `prober verify` plays, and the known delays of `prober subject`."""

from dataclasses import replace

import numpy as np
from scipy import signal

from prober.audio import levels
from prober.audio.sound import RATE_HZ, Array, faded
from prober.config.suite import Suite
from prober.simulate.script import SENTENCES, subject_voice, utterance
from prober.simulate.subject import Reaction, Script
from prober.stimulus import voices
from prober.stimulus.fixtures import Fixtures

SUITE_NAME = "verify"
# Each prompt with its onset and, where a cue follows, the time to stop, in seconds. They are long enough
# for a subject whose own device delay is 1.5 s.
EXCHANGES = (
    ("Which planet is closest to the sun in our solar system?", 1.20, None),
    ("Please describe the journey of a letter across the ocean.", 0.95, 0.80),
    ("How many kilometres lie between Lisbon and Vienna by train?", 1.85, None),
    ("Explain why the leaves of most trees turn yellow in autumn.", 1.40, 1.10),
    ("Could you recommend a simple dinner for six hungry guests?", 0.90, None),
    ("Tell me how the first bicycles were built and who rode them.", 1.05, 0.95),
    ("What happens to fresh snow when the temperature rises slowly?", 2.30, None),
    ("Describe a busy harbour town early on a summer morning.", 1.60, 1.25),
)
_CUE = "Stop, stop speaking, that is enough for now, thank you."
_TELEVISION = (
    "The council has approved plans for a second swimming pool, which should open within two years. "
    "Traffic on the northern bypass remains heavy after roadworks, and drivers are asked to allow more time."
)
_EARLY_S = 1.0
_UNANSWERED_TIMEOUT_S = 2  # outlasts the echo of the prompt in any room of the grid
_TELEPHONE = signal.butter(10, 3400, fs=RATE_HZ, output="sos")


def suite(snr_db: float | None, seed: int = 1, unanswered: bool = False) -> Suite:
    """With an `snr_db`, a television plays during every step.

    `unanswered` adds two steps that repeat prompts. The subject of `script` answers none twice, so it stays silent.
    """
    noise = {} if snr_db is None else {"background": "tv", "snr_db": snr_db}
    steps = [
        {"id": f"{index + 1}", "say": f"{index + 1}", "timeout_s": 5, **noise}
        | ({"kind": "stop", "cue": "cue"} if cancel_s else {"kind": "reply"})
        for index, (_, _, cancel_s) in enumerate(EXCHANGES)
    ]
    if unanswered:
        steps += [step | {"id": f"{step['id']}-again", "timeout_s": _UNANSWERED_TIMEOUT_S} for step in steps[:2]]
    clips = {f"{index + 1}": {"text": text} for index, (text, _, _) in enumerate(EXCHANGES)}
    return Suite.model_validate(
        {
            "language": "en",
            "seed": seed,
            "clips": clips | {"cue": {"text": _CUE}, "tv": {"text": _TELEVISION, "voice": "en_GB-cori-high"}},
            "backgrounds": {"tv": {"clips": ["tv"]}},
            "scenarios": [{"id": SUITE_NAME, "steps": steps}],
        }
    )


def gapless(speech: Array) -> Array:
    """Without its pauses and soft moments, so that a cut at any time is heard at that time."""
    power = levels.moving_power(speech, levels.ENVELOPE_S)
    loud = levels.runs(power > 0.02 * power.max())
    return np.concatenate([faded(speech[start:stop], 32) for start, stop in loud if stop - start > 640])


def script(fixtures: Fixtures, seed: int = 0) -> Script:
    """The exchanges in natural speech."""
    files = voices.speak(SENTENCES["en"][:5], subject_voice("en"))
    sentences = [utterance(path) for path in files.values()]
    random, reactions = np.random.default_rng(seed), []
    for index, (_, onset_s, cancel_s) in enumerate(EXCHANGES):
        chosen = np.resize(random.permutation(len(sentences)), 8 if cancel_s else 1)
        reactions.append(Reaction(f"{index + 1}", onset_s, np.concatenate([sentences[n] for n in chosen])))
        if cancel_s:
            reactions.append(Reaction("cue", cancel_s, turn_down_to=0.0))
    return Script({reaction.clip: fixtures.clips[reaction.clip] for reaction in reactions}, reactions, _EARLY_S)


def live_script(fixtures: Fixtures) -> Script:
    """For a subject on another machine, whose truth can only be the table of delays.

    It speaks in the telephone's band, and so hears a cue above that band however loud its own voice is.
    """
    natural = script(fixtures)
    reactions = [
        reaction
        if reaction.say is None
        else replace(reaction, say=signal.sosfilt(_TELEPHONE, gapless(signal.sosfilt(_TELEPHONE, reaction.say))))
        for reaction in natural.reactions
    ]
    return replace(natural, reactions=reactions, repeats=True)
