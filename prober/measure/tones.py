"""Finds chimes and music by their partials, which hold their frequencies while a voice's glide.

Method, this project's own heuristic with no script to fit it: a frame's *persistence* is the
correlation of its spectral fine structure with that 96 ms later, and its *purity* is the share of
its power in one partial. A tone is a stretch in which either stays high.

A vowel that is held on one pitch persists too, which `speech` sorts out. Music with no steady notes
is not found.
"""

import numpy as np
from scipy import ndimage

from prober.audio import levels
from prober.audio.sound import Array, PowerSpectrogram, Samples16k, Span
from prober.measure.spectra import STFT_32MS, Stft, power, smooth

# Bins of 16 Hz: the tenth harmonic of a voice leaves its bin when the pitch moves by 1 %.
_STFT = Stft(1024, 256)
_BAND = _STFT.band(150, 4000)

# The fine structure.
_ENVELOPE_BINS = 13  # what is wider than these 200 Hz is a formant or the room, and no partial
_DYNAMIC_RANGE = 1e-3  # of a frame's strongest bin: fainter partials count for little
_COMPRESSION = 0.25  # the exponent on power
_PITCH_BINS = range(5, 24)  # a voice's harmonics are 80 to 360 Hz apart
_HARMONIC = 0.25  # the correlation of a vowel's fine structure with itself that far up

# Persistence.
LAG_FRAMES = 6  # 96 ms, about the length of a vowel
_LOOK_AHEAD_FRAMES = LAG_FRAMES + 2  # past a sound's end: the lag and half a window
_TONAL_PERSISTENCE = 0.55  # speech has a mean of 0.2 to 0.45, and chimes and music 0.6 to 0.95
_LEAST_EXCESS_S = 0.03  # the sum over time of what a tone's persistence has over that
_FAINT_FRAME_EXCESS = -0.1  # a frame that is too faint to tell counts slightly against a tone

# Purity. No syllable has this share of its power within these bins of one frequency, unless that is
# a voice's fundamental.
_PURE_SHARE, _PURE_BINS = 0.98, 9
_LOWEST_PURE_HZ = 500
# In a ringing chime, one partial has this share for longer than in any syllable.
_RINGING_SHARE, _RINGING_S = 0.85, 0.3
_NOTE_CHANGE_FRAMES = 3  # a gap of this length does not end the ringing
# Short notes have most of their energy in one partial at a time, above a voice's usual pitch.
_BLIP_SHARE, _LOWEST_BLIP_HZ = 0.52, 320

# Partials in a whole sound's mean spectrum, in bins of `STFT_32MS`.
PARTIALS_BAND = STFT_32MS.band(300, 7000)  # under it, any thud rings like a tone
_NEIGHBOUR_BINS = 21  # 650 Hz: wider than a partial, and narrower than the shape of a noise
_PARTIAL_OVER_NEIGHBOURS = 10.0  # in power, over their median
_TONAL_SHARE = 0.6  # of the energy, in partials. Beeps and bells have over 0.9, noises under 0.2.


def is_mostly_partials(powers: PowerSpectrogram) -> bool:
    """Whether most of the energy of a sound's `STFT_32MS` powers lies in narrow peaks.

    It holds for a blip that is too short to persist, and for some vowels too.
    """
    spectrum = powers[:, PARTIALS_BAND].mean(axis=0)
    neighbours = ndimage.median_filter(spectrum, _NEIGHBOUR_BINS, mode="mirror")
    partials = spectrum > _PARTIAL_OVER_NEIGHBOURS * neighbours
    return bool(np.sum(spectrum[partials]) >= _TONAL_SHARE * spectrum.sum())


def _powers(samples: Samples16k) -> PowerSpectrogram:
    """Returns the powers in the bins of `_BAND`, all above zero."""
    return power(_STFT.forward(samples))[:, _BAND] + 1e-20


def _fine_structure(powers: PowerSpectrogram) -> Array:
    """Returns each frame's compressed spectrum less its envelope, scaled to unit length."""
    compressed = (powers + _DYNAMIC_RANGE * powers.max(axis=1, keepdims=True)) ** _COMPRESSION
    fine = compressed - smooth(compressed, 1, _ENVELOPE_BINS)
    return np.asarray(fine / (np.linalg.norm(fine, axis=1, keepdims=True) + 1e-20))


def has_voice_pitch(samples: Samples16k) -> bool:
    """Whether the partials of the mean spectrum are spaced as a voice's harmonics are."""
    fine = _fine_structure(_powers(samples).mean(axis=0, keepdims=True))[0]
    return bool(max(fine[n_bins:] @ fine[:-n_bins] for n_bins in _PITCH_BINS) > _HARMONIC)


def _purity(powers: PowerSpectrogram, lowest_hz: float = _LOWEST_PURE_HZ) -> Array:
    """Returns, for each frame, the share of its power that lies in one partial."""
    high_enough = _STFT.frequencies_hz[_BAND] > lowest_hz
    in_peak = _PURE_BINS * smooth(powers, 1, _PURE_BINS)[:, high_enough].max(axis=1)
    return np.asarray(in_peak / powers.sum(axis=1))


def is_blips(samples: Samples16k) -> bool:
    """Whether most of the energy lies in one partial at a time, above a voice's usual pitch."""
    powers = _powers(samples)
    purity = np.average(_purity(powers, _LOWEST_BLIP_HZ), weights=powers.sum(axis=1))
    return bool(purity > _BLIP_SHARE)


def ringing_spans(samples: Samples16k, sound: Span) -> list[Span]:
    """Returns where in `sound` one partial dominates, as a chime's does over a reply's decay."""
    ringing = _purity(_powers(samples[sound.indices()])) > _RINGING_SHARE
    stretches = levels.runs(ringing, _NOTE_CHANGE_FRAMES)
    spans = (Span(start / _STFT.per_s, stop / _STFT.per_s) for start, stop in stretches)
    return [span.shifted(sound.start_s) for span in spans if span.duration_s >= _RINGING_S]


def persistence(samples: Samples16k) -> Array:
    """Returns, for each 16 ms, the correlation of its fine structure with that 96 ms later.

    It is 1 in a pure tone, which may be shorter than that, and NaN in frames too faint to tell.
    """
    powers = _powers(samples)
    fine = _fine_structure(powers)
    later = np.pad(fine[LAG_FRAMES:], ((0, min(LAG_FRAMES, len(fine))), (0, 0)))
    loud = _STFT.loud_frames(powers.sum(axis=1))
    correlation = np.where(_purity(powers) > _PURE_SHARE, 1, np.sum(fine * later, axis=1))
    return np.asarray(np.where(loud, correlation, np.nan))


def _best_stretches(excess: Array, first: int = 0) -> list[tuple[int, int]]:
    """Returns the (start, stop) of the stretch with the largest sum, and so on to each side of it.

    Stretches with too small a sum are left out. `first` is added to all indices.
    """
    sums = np.r_[0, np.cumsum(excess)]
    stop = int(np.argmax(sums - np.minimum.accumulate(sums)))
    start = stop - int(sums[stop::-1].argmin())
    if sums[stop] - sums[start] < _LEAST_EXCESS_S * _STFT.per_s:
        return []
    before = _best_stretches(excess[:start], first)
    after = _best_stretches(excess[stop:], first + stop)
    return [*before, (first + start, first + stop), *after]


def persistent_spans(samples: Samples16k, sound: Span) -> list[Span]:
    """Returns where in `sound` the partials persist, as a tone's and a held vowel's do."""
    inside = sound.indices()
    with_look_ahead = samples[inside.start : inside.stop + _LOOK_AHEAD_FRAMES * _STFT.hop]
    n_frames = round(sound.duration_s * _STFT.per_s)
    excess = persistence(with_look_ahead)[:n_frames] - _TONAL_PERSISTENCE
    spans = []
    for start, stop in _best_stretches(np.nan_to_num(excess, nan=_FAINT_FRAME_EXCESS)):
        end_s = min((stop + LAG_FRAMES) / _STFT.per_s, sound.duration_s)
        spans.append(Span(start / _STFT.per_s, end_s).shifted(sound.start_s))
    return spans


def may_be_vowels(samples: Samples16k, sound: Span) -> bool:
    """Whether the partials in `sound` neither persist nor come one at a time without a pitch."""
    alone = samples[sound.indices()]
    return (has_voice_pitch(alone) or not is_blips(alone)) and not persistent_spans(samples, sound)
