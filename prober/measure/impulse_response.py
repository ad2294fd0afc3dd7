"""The impulse response from a loudspeaker to the microphone, measured with periodic noise."""

import numpy as np
from scipy import fft, signal

from prober.audio.sound import RATE_HZ, Array
from prober.measure.convolution import LEAD
from prober.measure.spectra import STFT_32MS, Stft, power, smooth_power

_DIRECT_S = 0.0025  # what arrives later has met a table or a wall
_ARRIVAL_FRACTION = 0.25  # of the largest peak; lower, and the ringing of the band limit would count
_KEPT_ENERGY = 1 - 1e-5  # the tail that is dropped is 50 dB down
_DENOISING = Stft(256, 64)


def average_periods(periods: Array) -> Array:
    """The mean of (count, samples) repetitions, in which whatever disturbs only some counts for little."""
    spectra = np.stack([STFT_32MS.forward(one) for one in periods])
    typical = np.median(spectra.real, axis=0) + 1j * np.median(spectra.imag, axis=0)
    disturbance = np.stack([smooth_power(power(one - typical), 9, 5) for one in spectra])
    weights = 1 / (disturbance + np.median(disturbance, axis=0))
    return STFT_32MS.inverse((spectra * weights).sum(axis=0) / weights.sum(axis=0), periods.shape[1])


def deconvolve(heard_period: Array, played_period: Array) -> Array:
    """The response, wrapped around one period."""
    played = fft.rfft(played_period)
    damping = 1e-4 * np.median(power(played))
    return np.asarray(fft.irfft(fft.rfft(heard_period) * played.conj() / (power(played) + damping)))


def direct_sound_index(response: Array) -> int:
    """The index of the direct sound, which in a live room need not be the largest peak."""
    strength = np.abs(signal.hilbert(response))
    first = int(np.argmax(strength >= _ARRIVAL_FRACTION * strength.max()))
    return first + int(strength[first : first + RATE_HZ // 2000].argmax())


def denoise(response: Array) -> Array:
    """Fade each band where it sinks into the noise that the response's last part shows, and cut the rest."""
    spectra = _DENOISING.forward(response)
    level = smooth_power(power(spectra), 15, 5)
    noise = level[-len(level) // 5 :].mean(axis=0)
    clean = _DENOISING.inverse(spectra * np.clip(1 - 1.5 * noise / level, 0, 1), len(response))
    energy = np.cumsum(clean.astype(np.float64) ** 2)
    return clean[: max(int(np.searchsorted(energy, _KEPT_ENERGY * energy[-1])), 2 * LEAD)]


def split(response: Array) -> tuple[Array, Array]:
    """The direct sound, and all that the room adds."""
    after_s = (np.arange(len(response)) - direct_sound_index(response)) / RATE_HZ
    direct = response * np.clip(3 - 2 * after_s / _DIRECT_S, 0, 1)
    return direct, response - direct


def rescale_distance(response: Array, from_m: float, to_m: float) -> Array:
    """An estimate for another distance: direct sound falls with distance, reverberation fills the room."""
    direct, room = split(response)
    return np.asarray(direct * (from_m / to_m) + room, np.float32)
