"""Sound in a simulated room that the prober does not play: a television, and a person.

Each is one channel at 16 kHz in pascals at 1 m, and is made to be looped.
"""

import numpy as np

from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Samples16k, resample
from prober.config.sounds import Synthetic
from prober.simulate.script import utterance
from prober.simulate.world import pascals_of
from prober.stimulus import synthetic, voices

TELEVISION_DB_SPL = 54.0  # from across the room, about 8 dB under the subject
PERSON_DB_SPL = 63.0  # as loud as the subject
_NEWS = (
    "The harbour bridge will stay closed until Friday, while its bearings are replaced.",
    "Farmers in the south expect a late harvest after the wettest spring in years.",
    "In football, the home side won by two goals, both scored in the last ten minutes.",
)
_REMARKS = ("Has anybody seen my keys?", "I think the kettle has just boiled.")
_MUSIC_S = 4.0
_BETWEEN_REMARKS_S = (17.0, 23.0)


def _said(texts: tuple[str, ...], voice: str) -> list[Samples16k]:
    return [utterance(path) for path in voices.speak(texts, voice).values()]


def television(db_spl: float = TELEVISION_DB_SPL) -> Samples16k:
    """Returns about 18 s of news and music."""
    music = resample(synthetic.generate(Synthetic.MUSIC, _MUSIC_S, 0), DEVICE_RATE_HZ, RATE_HZ)
    programme = np.concatenate([*_said(_NEWS, "en_GB-cori-high"), music])
    return np.asarray(programme * pascals_of(db_spl), np.float32)


def remarks(db_spl: float = PERSON_DB_SPL) -> Samples16k:
    """Returns a sentence about every 20 s."""
    pairs = zip(_said(_REMARKS, "en_US-john-medium"), _BETWEEN_REMARKS_S, strict=True)
    spaced = [np.pad(remark, (round(silence_s * RATE_HZ), 0)) for remark, silence_s in pairs]
    return np.asarray(np.concatenate(spaced) * pascals_of(db_spl), np.float32)
