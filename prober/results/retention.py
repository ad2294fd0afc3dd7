"""Prunes old audio, and nothing else. Failures go last, and a baseline's runs never."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from prober.config.schedule import Retention
from prober.errors import InputError
from prober.outcomes import Outcome
from prober.results.labels import read_labels
from prober.results.store import Store

_AUDIO = ("*/takes/*/*.flac", "*/report.html", "*/background-*.wav")  # the last two can be made again


@dataclass(frozen=True, order=True)
class _Audio:
    precious: bool
    made_s: float
    n_bytes: int
    files: tuple[Path, ...]


def _passed(store: Store, run_id: str) -> set[str]:
    """The takes that are known to have passed, and that no listener labelled."""
    try:
        labelled = {label.step for label in read_labels(store.run_folder(run_id))}
        steps = store.read(run_id).steps
    except InputError:
        return set()
    return {str(step.take) for step in steps if step.outcome is Outcome.PASS and step.label not in labelled}


def prune(store: Store, limits: Retention, now_s: float) -> int:
    """Returns the bytes freed. Raises, and prunes nothing, if a baseline cannot be read."""
    results, evidence = store.home.root / "results", store.baseline_evidence()
    by_run: dict[str, dict[Path, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for path in (path for pattern in _AUDIO for path in results.glob(pattern)):
        by_run[path.relative_to(results).parts[0]][path.parent if path.suffix == ".flac" else path].append(path)
    found, n_bytes = [], 0
    for run_id, places in by_run.items():
        passed = _passed(store, run_id)
        for place, files in places.items():
            n_bytes += (size := sum(file.stat().st_size for file in files))
            precious = place.is_dir() and f"takes/{place.name}" not in passed
            if run_id not in evidence:
                found.append(_Audio(precious, files[0].stat().st_mtime, size, tuple(files)))

    def is_old(audio: _Audio) -> bool:
        return now_s - audio.made_s > max(limits.max_age, limits.failures_max_age * audio.precious)

    n_freed = 0
    for audio in sorted(found, key=lambda audio: (not is_old(audio), audio)):
        if is_old(audio) or n_bytes - n_freed > limits.max_gb * 1e9:
            for file in audio.files:
                file.unlink()
            n_freed += audio.n_bytes
    return n_freed
