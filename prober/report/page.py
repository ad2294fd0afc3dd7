"""A run as one HTML page that needs no network and runs no script."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path

import jinja2
import soundfile

from prober.audio.sound import RATE_HZ, Array
from prober.errors import skipping_damaged, warn, warnings_to
from prober.measure import take as takes
from prober.measure.calibration import Calibration
from prober.measure.clock import Clock
from prober.measure.echo_cancel import EchoCanceller
from prober.outcomes import Outcome
from prober.report import charts, headline, rollup, tables
from prober.report.picture import Picture, picture
from prober.results import excerpt
from prober.results.labels import Label, read_labels
from prober.results.record import RunRecord
from prober.results.step_result import StepResult
from prober.results.store import Store

MAX_DRAWN = 150  # steps, those that did not pass first; the rest get a line each
MAX_AUDIO_BYTES = 12_000_000  # about an hour, and a page that can still be mailed


@dataclass(frozen=True)
class _Shown:
    picture: Picture | None
    audio: str | None


def _embedded(data: bytes | None, kind: str = "image/svg+xml") -> str | None:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}" if data else None


def _mp3(samples: Array) -> bytes:
    soundfile.write(
        data := io.BytesIO(), samples, RATE_HZ, format="MP3", compression_level=0.7, bitrate_mode="CONSTANT"
    )
    return data.getvalue()


def _shown(step: StepResult, folder: Path, calibration: Calibration | None, with_audio: bool) -> _Shown:
    take = None
    with skipping_damaged():
        take = excerpt.stored_take(folder, step)
    if not (take and calibration):
        return _Shown(picture(step, None, 0), None)
    rest, heard = None, excerpt.for_listening(take, calibration, step)
    if step.prompt_ms is not None and step.take:
        if (residual := takes.read_residual(folder / step.take)) is None:
            clock = Clock(take.notes.delay_s, calibration.drift_ppm)
            residual = EchoCanceller(calibration).cancel(take.recording, clock, take.notes.markers).residual
        rest = excerpt.inside(residual, step)
    audio = _embedded(_mp3(heard), "audio/mpeg") if with_audio and len(heard) else None
    return _Shown(picture(step, rest, calibration.floor_dbfs), audio)


def _room(run: RunRecord) -> dict[str, str]:
    if not (rig := run.calibration):
        return {}
    return {
        "Microphone": f"{rig.geometry.gap_m:g} m from the {rig.geometry.beside}",
        "Levels": str(run.levels),
        "Floor": f"{rig.floor_dbfs:.0f} dBFS",
        "Direct to reverberant": f"{rig.acoustics.direct_to_reverberant_db:.1f} dB",
        "C50": f"{rig.acoustics.c50_db:.1f} dB",
        "Device delay": f"{rig.device_delay_ms:.0f} ms, drift {rig.drift_ppm:+.0f} ppm",
        "Devices": ", ".join(rig.devices.values()),
        "Calibrated": f"{rig.created.astimezone():%Y-%m-%d %H:%M}",
    }


def without_words(run: RunRecord) -> RunRecord:
    """For sharing: no transcript, nothing that may quote one, and no way to the audio."""
    steps = [step.without_words().model_copy(update={"take": None}) for step in run.steps]
    return run.model_copy(update={"steps": steps})


def page(store: Store, run: RunRecord, shareable: bool = False) -> str:
    """A damaged file costs only its own part. The page names it, unless it is to be shared."""
    damage: list[str] = []
    with warnings_to(damage.append):
        html = _page(store, run, shareable, [] if shareable else damage)
    for text in damage:
        warn(text)
    return html


def _page(store: Store, run: RunRecord, shareable: bool, damage: list[str]) -> str:
    folder, calibration = store.run_folder(run.id), store.run_calibration(run)
    labels: dict[str, list[Label]] = {}
    for label in read_labels(folder):
        unquoted = {"reason": "", "listener": None, "speaker": None, "addressee": None}
        labels.setdefault(label.step, []).append(label.model_copy(update=unquoted) if shareable else label)
    run = without_words(run) if shareable else run
    shown, n_bytes = {}, 0
    for step in sorted(run.steps, key=lambda step: (step.outcome is Outcome.PASS, not step.take))[:MAX_DRAWN]:
        shown[step.label] = _shown(step, folder, calibration, n_bytes < MAX_AUDIO_BYTES)
        n_bytes += len(shown[step.label].audio or "")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        run=run,
        shareable=shareable,
        damage=damage,
        headline=headline,
        rollup=rollup,
        tables=tables,
        shown=shown,
        labels=labels,
        numbers={step.label: number for number, step in enumerate(run.steps, 1)},
        shifts={shift.figure: shift for shift in run.comparison.shifts} if run.comparison else {},
        targets=tables.targets([run], store.home.settings().targets),
        room=_room(run),
        latency=_embedded(charts.latency(run, store.compared_runs(run))),
        success=_embedded(charts.success(run)),
        reverberation=_embedded(charts.reverberation(calibration.acoustics, run.simulated) if calibration else None),
        trend=_embedded(charts.trend(charts.history(store, run))),
    )
