"""Fits the model of speech endings, and the error bounds of onsets and endings. Takes about 12 minutes on 2 cores.

The model is fitted to one set of planted takes, the bounds to a second, and both are judged on a third.

To fit the bounds again for a real room, give its calibrations, and recordings of the assistant's voice:

    python benchmarks/fit_timing.py --bounds-only --calibration calibration/real/kitchen-2m.json --speech replies/
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from ending_training import Example, train
from planted_endings import Scene
from scipy import optimize, sparse

from prober.audio import decoding
from prober.audio.sound import RATE_HZ, Span
from prober.measure import ending_model
from prober.measure.calibration import Calibration
from prober.measure.ending import Endings
from prober.measure.onset import Onsets
from prober.measure.spectra import STFT_16MS
from prober.simulate.script import SENTENCES, utterance
from prober.stimulus import voices

VOICES = ("en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high")
MODEL_SEEDS, BOUND_SEEDS, JUDGING_SEEDS = range(1200), range(10_000, 10_500), range(20_000, 20_400)
N_VARIATIONS = 8  # endings that are drawn in each scene of the model's set
VARIED = Span(-1.5, 0.35)  # around the true ending, in place of the utterance that the prober would have found
COVERAGE = 0.95


def load_voices(speech_folder=None):
    if speech_folder:
        return [[utterance(path) for path in sorted(speech_folder.iterdir()) if path.suffix in decoding.SUFFIXES]]
    english = Path(__file__).with_name("sentences.txt").read_text(encoding="utf-8").splitlines()
    spoken = [voices.speak(english, voice) for voice in VOICES] + [voices.speak(SENTENCES["de"], "espeak:de+f2")]
    return [[utterance(path) for path in files.values()] for files in spoken]


def _found(scene):
    """A take, its truth, and the first and last utterance that the prober finds of the speech; or None."""
    activity, truth = scene.take()
    spans = [one.span for one in activity.utterances if one.span.overlaps(Span(truth.onset_s, truth.end_s + 0.05))]
    return (activity, truth, spans[0], spans[-1]) if spans else None


def examples_of(seed, spoken, rooms):
    scene = Scene(seed, spoken, rooms)
    if not (found := _found(scene)):
        return []
    activity, truth, first, last = found
    threshold = Onsets(activity, Span(first.start_s, last.end_s), scene.path).threshold
    cases = [(activity, truth, last)]
    for varied, its_truth in (scene.variation(activity) for _ in range(N_VARIATIONS)):
        cases.append((varied, its_truth, VARIED.shifted(its_truth.end_s)))
    examples = []
    for its_activity, its_truth, span in cases:
        endings = Endings(its_activity, span, scene.path, threshold)
        evidence, candidates = endings.evidence, endings.candidates(span)
        if (end := evidence.frame(its_truth.end_s)) in candidates:
            support = its_truth.support[round(evidence.start_s * RATE_HZ) :: STFT_16MS.hop]
            examples.append(Example.of(evidence.columns_db, candidates, end, support, its_truth.manner))
    return examples


@dataclass(frozen=True)
class LinearityProbe:
    condition: str
    manner: str
    errors_s: dict  # of the "onset" and of the "ending"
    doubts_s: dict


def trial_of(seed, spoken, rooms, model):
    scene = Scene(seed, spoken, rooms)
    if not (found := _found(scene)):
        return None
    activity, truth, first, last = found
    onsets = Onsets(activity, Span(first.start_s, last.end_s), scene.path)
    endings = Endings(activity, last, scene.path, onsets.threshold, model)
    part = [one for one in endings.parts() if one.start_s <= max(truth.end_s, last.start_s)][-1]
    (onset_s, onset_doubts_s), (end_s, end_doubts_s, _) = onsets.estimate(first), endings.estimate(part)
    errors_s = {"onset": onset_s - truth.onset_s, "ending": end_s - truth.end_s}
    return LinearityProbe(scene.condition, truth.manner, errors_s, {"onset": onset_doubts_s, "ending": end_doubts_s})


def bound_factors(trials, edge):
    """Quantile regression (Koenker and Bassett, 1978) of the absolute error on the doubts, with no negative factor.

    Each trial counts by the inverse of its doubts, so that the bound holds as often for clear edges as for others.
    """
    doubts_s = np.array([trial.doubts_s[edge] for trial in trials])
    errors_s, scale_s = np.abs([trial.errors_s[edge] for trial in trials]), doubts_s.sum(axis=1)
    ones = sparse.eye(len(trials))
    costs = np.r_[np.zeros(doubts_s.shape[1]), COVERAGE / scale_s, (1 - COVERAGE) / scale_s]
    # The first doubt is the estimate's resolution, which no bound may be under.
    limits = [(1, None)] + [(0, None)] * (len(costs) - 1)
    fit = optimize.linprog(costs, A_eq=sparse.hstack([doubts_s, ones, -ones]), b_eq=errors_s, bounds=limits)
    return fit.x[: doubts_s.shape[1]]


def report(trials, model):
    print(f"{'':28}{'n':>5}{'p50':>7}{'p95':>7}{'stated':>8}{'covered':>9}")
    for edge, factors in (("onset", model.onset_bound_factors), ("ending", model.ending_bound_factors)):
        groups = {
            name: [one for one in trials if one.condition == name] for name in sorted({x.condition for x in trials})
        }
        if edge == "ending":
            groups |= {name: [one for one in trials if one.manner == name] for name in ending_model.MANNERS}
        for name, own in (groups | {"all": trials}).items():
            errors_ms = 1000 * np.abs([one.errors_s[edge] for one in own])
            bounds_ms = 1000 * np.array([one.doubts_s[edge] @ factors for one in own])
            p50_ms, p95_ms = np.percentile(errors_ms, (50, 95))
            print(f"{edge + ', ' + name:28}{len(own):5}{p50_ms:7.1f}{p95_ms:7.0f}{np.median(bounds_ms):8.0f}", end="")
            print(f"{np.mean(errors_ms <= bounds_ms):9.0%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bounds-only", action="store_true", help="keep the model of endings")
    parser.add_argument("--calibration", type=Path, action="append", default=[], help="use this room's responses")
    parser.add_argument("--speech", type=Path, help="a folder of dry recordings of one voice, a sentence in each")
    parser.add_argument("--output", type=Path, default=ending_model.FILE)
    options = parser.parse_args()
    rooms = [
        list(Calibration.model_validate_json(path.read_bytes()).responses.values()) for path in options.calibration
    ]
    sounds, model = {"spoken": load_voices(options.speech), "rooms": rooms}, ending_model.fitted()
    with ProcessPoolExecutor() as pool:

        def trials(seeds):
            return list(filter(None, pool.map(partial(trial_of, model=model, **sounds), seeds, chunksize=50)))

        if not options.bounds_only:
            scenes = pool.map(partial(examples_of, **sounds), MODEL_SEEDS, chunksize=50)
            model = ending_model.TimingModel(*train([one for scene in scenes for one in scene]), None, None)
        held_out = trials(BOUND_SEEDS)
        factors = {f"{edge}_bound_factors": bound_factors(held_out, edge) for edge in ("onset", "ending")}
        model = replace(model, **factors)
        np.savez(options.output, **vars(model))
        print(f"Stored as {options.output}. Errors in ms, on takes that nothing was fitted to:")
        report(trials(JUDGING_SEEDS), model)


if __name__ == "__main__":
    main()
