"""Recordings with the echo already cancelled, in which it is known who sounded when.

Everything is drawn from a seed: the room, the subject's voice and signals, people, a television,
the noise, and what cancelling left of our own sound. Sound is one channel at 16 kHz.
"""

import functools
from dataclasses import dataclass

import numpy as np
from planted_rooms import StatisticalRoom, arriving
from planted_sounds import Speaker, log_uniform, no_voice
from scipy import ndimage, signal

from prober.audio import levels
from prober.audio.sound import RATE_HZ, Span, faded, resample
from prober.measure.activity import Spectrogram, find_activity
from prober.measure.convolution import LEAD
from prober.measure.place import Place
from prober.measure.reverb_model import ReverbModel
from prober.measure.sound_features import FRAMES_PER_S, SoundFeatures

SUBJECT_DBFS = -40.0
TAKE_S = 9.0
PROMPT = Span(0.1, 1.5)  # where there is residual echo, it is learnt from this
N_HOP = round(RATE_HZ / FRAMES_PER_S)
CLOSURE_FRAMES = 8  # a silence inside a word counts as sound
PROGRAMME_S = 24
# Where a source's loudest moment in half a second is this far under all other sound, nothing can
# show it. It counts as silent there, or the model would suspect it under every television.
INAUDIBLE_DB, AUDIBLE_WITHIN_FRAMES = 3.0, 31


@dataclass(frozen=True)
class Track:
    """All that one source did in a take."""

    heard: np.ndarray  # at the microphone
    sounding: np.ndarray  # for each frame: whether the dry sound has support
    voice: np.ndarray  # for each frame: whether that is a voice's
    speech: list[Span]  # the support of each reply or remark


@dataclass(frozen=True)
class PlantedTake:
    features: SoundFeatures
    subject: Place | None  # as the prober knows it
    background: Place | None
    labels: np.ndarray  # (frames, outputs of the model), and NaN where one does not apply
    own: Track
    strangers: Track


def _frame_powers(samples):
    return np.pad(levels.moving_power(samples, 2 * levels.ENVELOPE_S), (0, 1))[::N_HOP]


def _audible(track, other_powers):
    loudest = ndimage.maximum_filter1d(_frame_powers(track.heard), AUDIBLE_WITHIN_FRAMES)
    others = ndimage.uniform_filter1d(other_powers, AUDIBLE_WITHIN_FRAMES)
    return track.sounding & (loudest * levels.power_of(INAUDIBLE_DB) > others)


def _track(sounds, n_samples):
    """`sounds` are (start in seconds, dry samples, response, whether it is a voice)."""
    heard, speech = np.zeros(n_samples, np.float32), []
    sounding, voice = np.zeros((2, n_samples // N_HOP + 1), bool)
    for at_s, dry, response, is_voice in sounds:
        start = round(at_s * RATE_HZ)
        rest = heard[start:]
        arrived = signal.oaconvolve(np.float32(dry), response)[LEAD:][: len(rest)]
        rest[: len(arrived)] += arrived
        support = np.pad(levels.support(dry), (start, n_samples))[: n_samples + 1 : N_HOP]
        for first, stop in levels.runs(support, CLOSURE_FRAMES):
            sounding[first:stop] = True
            voice[first:stop] |= is_voice
        if is_voice and support.any():
            speech.append(levels.support_span(dry).shifted(at_s))
    return Track(heard, sounding, voice, speech)


class Company:
    """One room with a subject, and perhaps a television, in which many takes can be planted."""

    def __init__(self, seed, voices):
        """`voices` are lists of sentences."""
        self._random = random = np.random.default_rng(seed)
        self._voices, self._speaker = voices, Speaker(random, voices)
        self._room = StatisticalRoom(random)
        self.near = random.random() < 0.5
        self._direct_db = random.uniform(0, 24) if self.near else random.uniform(-14, 6)
        self._response = self._scaled(self._room.response(self._direct_db), 0)
        self.path = ReverbModel.of(self._room.response(self._direct_db + random.normal(0, 3)))
        self._floor_db = -random.uniform(25, 58) if self.near else -random.uniform(10, 45)
        self._pole = random.uniform(0.7, 0.97)
        self._television = self._background = None
        if random.random() < 0.45:
            level_db = random.uniform(-30, -3) if self.near else random.uniform(-22, 0)
            self._television = self._programme(self._scaled(self._elsewhere(), level_db))
            surveyed = self._features(self._television[: 8 * RATE_HZ], None)
            self._background = surveyed.place_of(surveyed.within(surveyed.activity.sounds))
        self._replies = list(filter(None, (self._earlier_reply() for _ in range(3))))

    @staticmethod
    def _scaled(response, level_db):
        speech_band = np.abs(np.fft.rfft(response, RATE_HZ)[200:2000])
        gain = levels.amplitude_of(SUBJECT_DBFS + level_db - levels.rms_dbfs(speech_band))
        return np.float32(response * gain)

    def _elsewhere(self):
        """The response from another place, which may be near, or share its reflections."""
        random = self._random
        if self._direct_db > 0 and random.random() < 0.15:
            response = self._response.copy()
            response[: LEAD + 40] *= levels.amplitude_of(random.uniform(-24, -14))
            return response
        beside = not self.near and random.random() < 0.15
        return self._room.response(random.uniform(4, 18) if beside else random.uniform(-15, 4))

    def _programme(self, response):
        """What reaches the microphone of a television: changing speakers and music."""
        random, pieces = self._random, []
        while sum(map(len, pieces)) < PROGRAMME_S * RATE_HZ:
            length_s = random.uniform(3, 9)
            if random.random() < 0.35:
                piece = no_voice(random, length_s)
            else:
                piece = Speaker(random, self._voices).says(length_s, random.random() < 0.3)
            pieces.append(piece * levels.amplitude_of(random.normal(0, 3)))
        return arriving(np.concatenate(pieces), response)

    def _on_television(self, n_samples):
        return self._television[self._random.integers(len(self._television) - n_samples) :][
            :n_samples
        ]

    def _features(self, heard, echo, kept=slice(None)):
        random = self._random
        rumble = signal.lfilter([1], [1, -self._pole], random.standard_normal(len(heard)))
        rumble *= levels.amplitude_of(SUBJECT_DBFS + self._floor_db) / rumble.std()
        spectrogram = Spectrogram(np.float32(heard + rumble), echo)
        ratios = spectrogram.learn(PROMPT)
        if kept != slice(None):
            spectrogram = Spectrogram(
                spectrogram.residual[kept], echo if echo is None else echo[kept]
            )
        return SoundFeatures(find_activity(spectrogram, 0, ratios))

    def _earlier_reply(self):
        """Learns the subject's place from one reply, in other air, and before things were moved."""
        random, n_samples = self._random, 4 * RATE_HZ
        dry = self._speaker.says(log_uniform(random, 0.6, 3), random.random() < 0.3)
        reply = _track([(0.5, dry, self._earlier_response, True)], n_samples)
        others = np.zeros(n_samples)
        if self._background and random.random() < 0.7:
            others = self._on_television(n_samples)
        features = self._features(reply.heard + others, None)
        louder = _frame_powers(reply.heard) > _frame_powers(others)
        heard = features.within(features.activity.sounds)
        return features.place_of(heard & reply.sounding & louder, heard & ~reply.sounding & ~louder)

    @functools.cached_property
    def _earlier_response(self):
        random, response = self._random, self._response
        if random.random() < 0.7:
            return response
        reflections = slice(LEAD + 40, None)
        other = self._scaled(self._room.response(self._direct_db), 0)
        moved = response.copy()
        moved[reflections] += levels.amplitude_of(random.uniform(-20, -6)) * other[reflections]
        return resample(moved, RATE_HZ * (1 + random.uniform(-0.007, 0.007)), RATE_HZ)

    def _subjects_sounds(self):
        random, sounds = self._random, []
        at_s = random.uniform(1, 5) if random.random() < 0.85 else TAKE_S
        while at_s < TAKE_S - 0.5:
            gain_db = random.normal(0, 3) - (random.uniform(5, 22) if random.random() < 0.2 else 0)
            is_voice = random.random() < 0.6
            if is_voice:
                dry = self._speaker.says(log_uniform(random, 0.3, 6))
                if random.random() < 0.4:  # it is cut or faded out, and may have ducked
                    dry = dry[: round(max(random.uniform(0.2, 1) * len(dry), 2400))].copy()
                    n_fade = 64 if random.random() < 0.75 else random.integers(800, 2400)
                    dry[-n_fade:] *= np.linspace(1, 0, len(dry[-n_fade:]))
                    if random.random() < 0.2:
                        dry[len(dry) // 2 :] *= levels.amplitude_of(random.uniform(-20, -6))
            else:
                dry = no_voice(random, log_uniform(random, 0.12, 3))
                gain_db += random.uniform(-10, 2)
            sounds.append((at_s, dry * levels.amplitude_of(gain_db), self._response, is_voice))
            at_s += len(dry) / RATE_HZ + log_uniform(random, 0.25, 5) * (
                1 if is_voice or random.random() < 0.5 else 0.08
            )
        return sounds

    def _strangers_sounds(self):
        random, sounds = self._random, []
        for _ in range(random.choice([0, 0, 1, 1, 2])):
            is_voice = random.random() < 0.65
            # At times it is the subject's own voice, so that only the place can tell.
            speaker = self._speaker if random.random() < 0.2 else Speaker(random, self._voices)
            length_s = log_uniform(random, 0.3, 5)
            dry = speaker.says(length_s) if is_voice else no_voice(random, length_s / 2)
            level_db = random.uniform(-28, 3) if self.near else random.uniform(-15, 12)
            response = self._scaled(self._elsewhere(), level_db)
            sounds.append((random.uniform(0, TAKE_S - 1), dry, response, is_voice))
        return sounds

    def _echo(self, n_samples):
        """Returns our own sound at the microphone and what cancelling left of it, or None and 0."""
        random = self._random
        if random.random() < 0.4:
            return None, 0
        played = np.resize(Speaker(random, self._voices).says(TAKE_S, lively=False), n_samples)
        if random.random() < 0.6:  # a prompt and perhaps a cue, and no background
            played[round(random.uniform(1.2, 2.5) * RATE_HZ) :] = 0
            cue = played[: round(random.uniform(0, 1.2) * RATE_HZ)].copy()
            played[round(random.uniform(3, 7) * RATE_HZ) :][: len(cue)] = faded(cue, 400)
        left_db = random.uniform(-45, -18) if self.near else random.uniform(-32, -4)
        echo_db = left_db + random.uniform(15, 35)
        echo = arriving(played, self._scaled(self._room.response(random.uniform(-8, 18)), echo_db))
        left = arriving(played, self._scaled(self._room.response(random.uniform(-8, 8)), left_db))
        time_s = np.arange(n_samples) / RATE_HZ
        return echo, left * (
            1 + 0.6 * np.sin(time_s * random.uniform(0.5, 4) + random.uniform(0, 7))
        )

    def take(self, whole=False):
        """Plants a take. Unless it must be `whole`, it may be a look of the live monitor."""
        random, n_samples = self._random, round(TAKE_S * RATE_HZ)
        own = _track(self._subjects_sounds(), n_samples)
        strangers = _track(self._strangers_sounds(), n_samples)
        television = np.zeros(n_samples)
        if self._background and random.random() < 0.9:
            television = self._on_television(n_samples)
        echo, left = self._echo(n_samples)
        first, n_frames = 0, n_samples // N_HOP + 1
        kept = slice(None)
        if not whole and random.random() < 0.2:
            first, n_frames = random.integers(100, 300), random.integers(120, 250)
            kept = slice(first * N_HOP, (first + n_frames - 1) * N_HOP)
        features = self._features(own.heard + strangers.heard + television + left, echo, kept)

        known = self._replies[: random.choice(4, p=(0.2, 0.2, 0.2, 0.4))]
        subject = functools.reduce(Place.joined, known) if known else None
        floor = levels.power_of(SUBJECT_DBFS + self._floor_db)
        noise = floor + _frame_powers(television + left)
        own_sounds = _audible(own, noise + _frame_powers(strangers.heard))
        strangers_sound = _audible(strangers, noise + _frame_powers(own.heard))
        if subject:
            masked = _frame_powers(strangers.heard + television) > _frame_powers(own.heard) + floor
            whose = [own_sounds, strangers_sound]
        else:
            masked = _frame_powers(television) > _frame_powers(own.heard + strangers.heard) + floor
            whose = [np.zeros_like(masked), own_sounds | strangers_sound]
        voice = np.where(own_sounds, own.voice, np.where(strangers_sound, strangers.voice, np.nan))
        labels = np.column_stack([*whose, masked, voice])
        return PlantedTake(
            features, subject, self._background, labels[first:][:n_frames], own, strangers
        )
