"""Follows the delay of a predicted echo through a recording."""

from functools import partial

import numpy as np

from prober.audio.sound import RATE_HZ, Array, Span
from prober.measure.clock import MAX_JUMP_S, Clock, DelayTrack, align, track_delay
from prober.measure.delay import estimate_delay, moment_of_jump_s, whiten

# A recording must begin this long before what is to be measured: earlier sound is still decaying.
CONTEXT_S = 1.0
_PIECE_S, _SEARCH = 1.0, Span(-0.3, 0.3)  # for each estimate
UNSTEADY_S = 1e-4  # a delay that moves more than this in a take also moves within a piece
_ENOUGH_PIECES = 2  # to show that it moves
_FINE_PIECE_S, _FINE_SEARCH = 0.25, Span(-0.04, 0.04)


def track_echo(microphone: Array, echo: Array, expected: Clock, markers: tuple[Span, ...] = ()) -> DelayTrack:
    """Of a 16 kHz `echo` in 48 kHz samples of the microphone. An unsteady delay is estimated again, more often."""
    known, heard = whiten(echo), whiten(align(microphone, expected))
    faintest = 1e-3 * np.abs(echo).max()
    estimate_at = partial(estimate_delay, known, heard, signed=True)
    locate_jump_s = partial(moment_of_jump_s, known, heard)

    def pieces(length_s: float) -> list[Span]:
        starts_s = np.arange(length_s, len(heard) / RATE_HZ - length_s / 2, length_s)
        spans = (Span(start_s, start_s + length_s) for start_s in starts_s.tolist())
        return [span for span in spans if np.abs(echo[span.indices()]).max(initial=0) > faintest]

    of_markers = [estimate_at(span, _SEARCH) for span in markers if known[span.indices()].any()]
    coarse = [estimate_at(span, _SEARCH) for span in pieces(_PIECE_S)]
    track = track_delay(expected, coarse, of_markers, locate_jump_s)
    strayed_s = track.unsteadiness_s + abs(track.clock.drift_ppm - expected.drift_ppm) * 1e-6 * _PIECE_S
    too_few_to_tell = 0 < sum(one.found for one in coarse) < _ENOUGH_PIECES
    if not (strayed_s >= UNSTEADY_S or too_few_to_tell) or track.largest_jump_s > MAX_JUMP_S:
        return track
    fine = []
    for span in pieces(_FINE_PIECE_S):
        lag_s = track.heard_s(span.start_s) - expected.heard_s(span.start_s)
        if (estimate := estimate_at(span, _FINE_SEARCH.shifted(lag_s))).found:
            fine.append(estimate)
    in_gaps = [one for one in coarse if all(abs(one.time_s - other.time_s) > _PIECE_S / 2 for other in fine)]
    return track_delay(expected, fine + in_gaps, of_markers, locate_jump_s)
