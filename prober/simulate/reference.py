"""The reference exchange: the prompts of `prober verify`, and the delays of `prober subject`."""

from dataclasses import replace

import numpy as np
from scipy import signal

from prober.audio import levels
from prober.audio.sound import RATE_HZ, Samples16k, faded
from prober.config.suite import Suite
from prober.simulate.script import SENTENCES, subject_voice, utterance
from prober.simulate.subject import Reaction, Script
from prober.stimulus import voices
from prober.stimulus.fixtures import Fixtures

SUITE_NAME = "verify"
# Each prompt with its onset and, where a cue follows, the time to stop, in seconds. They are long
# enough for a subject whose own device delay is 1.5 s.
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
    "The council has approved plans for a second swimming pool, which should open within two "
    "years. Traffic on the northern bypass remains heavy after roadworks, and drivers are asked to "
    "allow more time."
)
_EARLY_S = 1.0
_UNANSWERED_TIMEOUT_S = 2  # outlasts the echo of the prompt in any room of the grid
_TELEPHONE = signal.butter(10, 3400, fs=RATE_HZ, output="sos")
_LOUD_SHARE = 0.02  # of the peak power: `gapless` keeps what is louder
_N_SHORTEST_PIECE = 640  # 40 ms


def suite(snr_db: float | None, seed: int = 1, unanswered: bool = False) -> Suite:
    """Returns the suite that plays `EXCHANGES`.

    Args:
        snr_db: The prompts' level over a television that plays during every step. None for no
            television.
        unanswered: Adds two steps that repeat prompts. The subject of `script` answers none twice,
            so it stays silent in them.
    """
    noise = {} if snr_db is None else {"background": "tv", "snr_db": snr_db}
    steps, clips = [], {}
    for number, (text, _, cancel_s) in enumerate(EXCHANGES, start=1):
        name = str(number)
        kind = {"kind": "stop", "cue": "cue"} if cancel_s else {"kind": "reply"}
        steps.append({"id": name, "say": name, "timeout_s": 5, **noise, **kind})
        clips[name] = {"text": text}
    if unanswered:
        for step in steps[:2]:
            steps.append(step | {"id": f"{step['id']}-again", "timeout_s": _UNANSWERED_TIMEOUT_S})
    clips["cue"] = {"text": _CUE}
    clips["tv"] = {"text": _TELEVISION, "voice": "en_GB-cori-high"}
    return Suite.model_validate(
        {
            "language": "en",
            "seed": seed,
            "clips": clips,
            "backgrounds": {"tv": {"clips": ["tv"]}},
            "scenarios": [{"id": SUITE_NAME, "steps": steps}],
        }
    )


def gapless(speech: Samples16k) -> Samples16k:
    """Removes pauses and soft moments, so that a cut at any time is heard at that time."""
    power = levels.moving_power(speech, levels.ENVELOPE_S)
    pieces = [speech[start:stop] for start, stop in levels.runs(power > _LOUD_SHARE * power.max())]
    return np.concatenate([faded(piece, 32) for piece in pieces if len(piece) > _N_SHORTEST_PIECE])


def script(fixtures: Fixtures, seed: int = 0) -> Script:
    """Returns the subject's part in `EXCHANGES`, in natural speech."""
    files = voices.speak(SENTENCES["en"][:5], subject_voice("en"))
    sentences = [utterance(path) for path in files.values()]
    random = np.random.default_rng(seed)
    reactions = []
    for number, (_, onset_s, cancel_s) in enumerate(EXCHANGES, start=1):
        chosen = np.resize(random.permutation(len(sentences)), 8 if cancel_s else 1)
        reply = np.concatenate([sentences[index] for index in chosen])
        reactions.append(Reaction(str(number), onset_s, reply))
        if cancel_s:
            reactions.append(Reaction("cue", cancel_s, turn_down_to=0.0))
    clips = {reaction.clip: fixtures.clips[reaction.clip] for reaction in reactions}
    return Script(clips, reactions, _EARLY_S)


def live_script(fixtures: Fixtures) -> Script:
    """Returns the part of a subject on another machine, whose only truth is the table of delays.

    Its speech is `gapless`. It lies in the telephone's band, so that the subject hears a cue above
    that band however loud its own voice is.
    """

    def narrowed(reaction: Reaction) -> Reaction:
        if reaction.say is None:
            return reaction
        speech = gapless(signal.sosfilt(_TELEPHONE, reaction.say))
        return replace(reaction, say=signal.sosfilt(_TELEPHONE, speech))

    natural = script(fixtures)
    return replace(natural, reactions=[narrowed(one) for one in natural.reactions], repeats=True)
