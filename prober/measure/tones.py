"""Finds chimes and music by their partials, which hold their frequencies where a voice's harmonics glide."""

import numpy as np
from scipy import ndimage

from prober.audio import levels
from prober.audio.sound import Array, Span
from prober.measure.spectra import STFT_32MS, Stft, power, smooth

_STFT = Stft(1024, 256)  # bins of 16 Hz: the tenth harmonic of a voice leaves its bin when the pitch moves by 1 %
_BAND = _STFT.band(150, 4000)
LAG_FRAMES = 6  # 96 ms, about the length of a vowel
_ENVELOPE_BINS = 13  # what is wider than these 200 Hz is a formant or a room's colour, and no partial
_RANGE = 1e-3  # of a frame's strongest bin: fainter partials count for little
_TONAL_PERSISTENCE = 0.55  # speech has a mean of 0.2 to 0.45, and chimes and music 0.6 to 0.95
# No syllable has this share of its power within these bins of one frequency, unless that is a voice's fundamental.
_PURE_SHARE, _PURE_BINS, _LOWEST_PURE_HZ = 0.98, 9, 500
_PITCH_BINS, _HARMONIC = range(5, 24), 0.25  # 80 to 360 Hz, and the correlation of a vowel with itself that far up
_RULING_SHARE, _RULING_S, _NOTE_CHANGE_FRAMES = 0.85, 0.3, 3
_BLIP_SHARE, _LOWEST_BLIP_HZ = 0.52, 320
PARTIALS_BAND = STFT_32MS.band(300, 7000)  # under it, any thud rings like a tone
_NEIGHBOURS = 21  # bins of `STFT_32MS`, 650 Hz: wider than a partial, and narrower than the colour of a noise
_PARTIAL_OVER_NEIGHBOURS = 10.0
_TONAL_SHARE = 0.6  # of the energy, in partials. Beeps and bells have over 0.9, noises under 0.2.
_LEAST_EXCESS_S = 0.03  # the sum over time of what a tone's persistence has over that


def is_mostly_partials(powers: Array) -> bool:
    """Of a sound's `STFT_32MS` powers. It holds for a blip that is too short to persist, and for some vowels too."""
    spectrum = powers[:, PARTIALS_BAND].mean(axis=0)
    partials = spectrum > _PARTIAL_OVER_NEIGHBOURS * ndimage.median_filter(spectrum, _NEIGHBOURS, mode="mirror")
    return bool(np.sum(spectrum[partials]) >= _TONAL_SHARE * spectrum.sum())


def _powers(samples: Array) -> Array:
    """(frames, bins of `_BAND`), above zero."""
    return power(_STFT.forward(samples))[:, _BAND] + 1e-20


def _fine_structure(powers: Array) -> Array:
    """Rows of unit length, from (frames, bins) powers."""
    compressed = (powers + _RANGE * powers.max(axis=1, keepdims=True)) ** 0.25
    fine = compressed - smooth(compressed, 1, _ENVELOPE_BINS)
    return np.asarray(fine / (np.linalg.norm(fine, axis=1, keepdims=True) + 1e-20))


def has_voice_pitch(samples: Array) -> bool:
    """Whether the partials of 16 kHz samples are spaced as a voice's harmonics are."""
    fine = _fine_structure(_powers(samples).mean(axis=0, keepdims=True))[0]
    return bool(max(fine[n_bins:] @ fine[:-n_bins] for n_bins in _PITCH_BINS) > _HARMONIC)


def _purity(powers: Array, lowest_hz: float = _LOWEST_PURE_HZ) -> Array:
    """For each frame, the share of its power that lies in one partial."""
    in_peak = _PURE_BINS * smooth(powers, 1, _PURE_BINS)[:, _STFT.frequencies_hz[_BAND] > lowest_hz].max(axis=1)
    return np.asarray(in_peak / powers.sum(axis=1))


def is_blips(samples: Array) -> bool:
    """Whether most of the energy of 16 kHz samples lies in one partial at a time, above a voice's usual pitch."""
    powers = _powers(samples)
    return bool(np.average(_purity(powers, _LOWEST_BLIP_HZ), weights=powers.sum(axis=1)) > _BLIP_SHARE)


def ringing_spans(samples: Array, sound: Span) -> list[Span]:
    """Where in `sound` one partial rules for longer than in any syllable, as a chime's does over a reply's decay."""
    ruling = _purity(_powers(samples[sound.indices()])) > _RULING_SHARE
    spans = (Span(start / _STFT.per_s, stop / _STFT.per_s) for start, stop in levels.runs(ruling, _NOTE_CHANGE_FRAMES))
    return [span.shifted(sound.start_s) for span in spans if span.duration_s >= _RULING_S]


def persistence(samples: Array) -> Array:
    """For each 16 ms of 16 kHz samples: the correlation of its fine spectrum with that 96 ms later.

    It is 1 in a pure tone, which may be shorter than that, and NaN in frames that are too faint to tell.
    """
    powers = _powers(samples)
    fine = _fine_structure(powers)
    later = np.pad(fine[LAG_FRAMES:], ((0, min(LAG_FRAMES, len(fine))), (0, 0)))
    loud = _STFT.loud_frames(powers.sum(axis=1))
    correlation = np.where(_purity(powers) > _PURE_SHARE, 1, np.sum(fine * later, axis=1))
    return np.asarray(np.where(loud, correlation, np.nan))


def _best_stretches(excess: Array, first: int = 0) -> list[tuple[int, int]]:
    """The (start, stop) of the stretch with the largest sum, and so on to each side while any has enough."""
    sums = np.r_[0, np.cumsum(excess)]
    stop = int(np.argmax(sums - np.minimum.accumulate(sums)))
    start = stop - int(sums[stop::-1].argmin())
    if sums[stop] - sums[start] < _LEAST_EXCESS_S * _STFT.per_s:
        return []
    before, after = _best_stretches(excess[:start], first), _best_stretches(excess[stop:], first + stop)
    return [*before, (first + start, first + stop), *after]


def may_be_vowels(samples: Array, sound: Span) -> bool:
    """Whether the partials in one `sound` of 16 kHz samples neither persist nor come one at a time without a pitch."""
    alone = samples[sound.indices()]
    return (has_voice_pitch(alone) or not is_blips(alone)) and not persistent_spans(samples, sound)


def persistent_spans(samples: Array, sound: Span) -> list[Span]:
    """Where in one `sound` of 16 kHz samples the partials persist. A vowel that is held on one pitch does too."""
    n_after = (LAG_FRAMES + 2) * _STFT.hop
    inside = sound.indices()
    excess = persistence(samples[inside.start : inside.stop + n_after]) - _TONAL_PERSISTENCE
    excess = np.nan_to_num(excess[: round(sound.duration_s * _STFT.per_s)], nan=-0.1)
    return [
        Span(start / _STFT.per_s, min((stop + LAG_FRAMES) / _STFT.per_s, sound.duration_s)).shifted(sound.start_s)
        for start, stop in _best_stretches(excess)
    ]
