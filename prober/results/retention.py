"""Prunes old audio, and nothing else. Failures go last, and a baseline's runs never."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from prober.config.schedule import Retention
from prober.errors import InputError
from prober.outcomes import Outcome
from prober.results.labels import stored_labels
from prober.results.record import RunRecord
from prober.results.store import Store, read_baseline

_AUDIO = ("*/takes/*/*.flac", "*/report.html", "*/background-*.wav")  # the last two can be made again


@dataclass(frozen=True, order=True)
class _Audio:
    precious: bool
    made_s: float
    n_bytes: int
    files: tuple[Path, ...]


class _Evidence:
    """Which runs hold the audio of a baseline, whatever their folders are called now."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._ids: set[str] = set()
        self._starts: set[datetime] = set()
        self._unreadable: set[Path] = set()
        for path in store.baseline_files():
            try:
                runs = read_baseline(path).runs
            except InputError:  # any run of its suite and site may be in it
                self._unreadable.add(path)
                continue
            self._ids |= {run.analysis_of or run.id for run in runs}
            self._starts |= {run.started for run in runs if not store.run_folder(run.id).exists()}

    def may_include(self, folder_name: str, run: RunRecord | None) -> bool:
        if run is None:
            return folder_name in self._ids or bool(self._starts or self._unreadable)
        named = not self._ids.isdisjoint([folder_name, run.id])
        return named or run.started in self._starts or self._store.baseline_file(run) in self._unreadable


def _record(store: Store, run_id: str) -> RunRecord | None:
    try:
        return store.read_as_stored(run_id)
    except InputError:
        return None


def _passed(folder: Path, run: RunRecord | None) -> set[str]:
    """The takes that are known to have passed, and that no listener labelled."""
    try:
        labelled = {label.step for label in stored_labels(folder)}
    except InputError:
        return set()
    steps = run.steps if run else []
    return {str(step.take) for step in steps if step.outcome is Outcome.PASS and step.label not in labelled}


def prune(store: Store, limits: Retention, now_s: float) -> int:
    """Returns the bytes freed."""
    results, evidence = store.home.root / "results", _Evidence(store)
    by_run: dict[str, dict[Path, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for path in (path for pattern in _AUDIO for path in results.glob(pattern)):
        by_run[path.relative_to(results).parts[0]][path.parent if path.suffix == ".flac" else path].append(path)
    found, n_bytes = [], 0
    for run_id, places in by_run.items():
        run = _record(store, run_id)
        passed, kept = _passed(store.run_folder(run_id), run), evidence.may_include(run_id, run)
        for place, files in places.items():
            n_bytes += (size := sum(file.stat().st_size for file in files))
            precious = place.is_dir() and f"takes/{place.name}" not in passed
            if not kept:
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
