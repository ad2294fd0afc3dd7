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

# The last two can be made again.
_AUDIO = ("*/takes/*/*.flac", "*/report.html", "*/background-*.wav")


@dataclass(frozen=True, order=True)
class _Audio:
    """Files that are removed together. They sort in the order in which they may go."""

    precious: bool  # a take that is not known to have passed, or that a listener labelled
    made_s: float
    n_bytes: int
    files: tuple[Path, ...]


class _BaselineRuns:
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
            self._ids |= {earlier for run in runs for earlier in run.continues}
            self._starts |= {run.started for run in runs if not store.run_folder(run.id).exists()}

    def may_include(self, folder_name: str, run: RunRecord | None) -> bool:
        """Whether a baseline may hold the run in this folder. `run` is None if it is damaged."""
        if run is None:
            return folder_name in self._ids or bool(self._starts or self._unreadable)
        if folder_name in self._ids or run.id in self._ids:
            return True
        return run.started in self._starts or self._store.baseline_file(run) in self._unreadable


def _record(store: Store, run_id: str) -> RunRecord | None:
    try:
        return store.read_as_stored(run_id)
    except InputError:
        return None


def _passed(folder: Path, run: RunRecord | None) -> set[str]:
    """Return the takes that are known to have passed, and that no listener labelled."""
    try:
        labelled = {label.step for label in stored_labels(folder)}
    except InputError:
        return set()
    passed = [step for step in run.steps if step.outcome is Outcome.PASS] if run else []
    return {str(step.take) for step in passed if step.label not in labelled}


def _audio_files(results: Path) -> dict[str, dict[Path, list[Path]]]:
    """Find the files by run, and in it by the take's folder. Any other file stands alone."""
    by_run: dict[str, dict[Path, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for pattern in _AUDIO:
        for path in results.glob(pattern):
            run_id = path.relative_to(results).parts[0]
            place = path.parent if path.suffix == ".flac" else path
            by_run[run_id][place].append(path)
    return by_run


def prune(store: Store, limits: Retention, now_s: float) -> int:
    """Remove audio that is too old, and then more until the rest fits. Returns the bytes freed."""
    baseline_runs = _BaselineRuns(store)
    removable = []
    n_bytes = 0
    for run_id, places in _audio_files(store.home.root / "results").items():
        run = _record(store, run_id)
        passed = _passed(store.run_folder(run_id), run)
        is_kept = baseline_runs.may_include(run_id, run)
        for place, files in places.items():
            size = sum(file.stat().st_size for file in files)
            n_bytes += size
            precious = place.is_dir() and f"takes/{place.name}" not in passed
            if not is_kept:
                removable.append(_Audio(precious, files[0].stat().st_mtime, size, tuple(files)))

    def is_old(audio: _Audio) -> bool:
        age_s = now_s - audio.made_s
        if audio.precious:
            return age_s > max(limits.max_age, limits.failures_max_age)
        return age_s > limits.max_age

    n_freed = 0
    for audio in sorted(removable, key=lambda audio: (not is_old(audio), audio)):
        if is_old(audio) or n_bytes - n_freed > limits.max_gb * 1e9:
            for file in audio.files:
                file.unlink()
            n_freed += audio.n_bytes
    return n_freed
