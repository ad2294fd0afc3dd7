"""Charts of a run, sized for a phone. None where there is nothing to draw."""

import io
import itertools
from collections.abc import Callable
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from prober.measure.acoustics import Acoustics
from prober.results.record import RunRecord
from prober.results.step_result import StepResult
from prober.results.store import Store
from prober.results.summary import grouped

NOW, BEFORE, STOP, BAD = "#1f5fbf", "#9aa3af", "#b45309", "#c62828"
MAX_ROWS = 26
TREND_RUNS = 30
_WIDTH_IN = 4.3
_STYLE: Any = {
    "font.size": 9,
    "text.parse_math": False,
    "svg.hashsalt": "prober",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#c5cad3",
    "axes.grid": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "grid.color": "#eceef2",
    "axes.axisbelow": True,
    "legend.frameon": False,
}
Format = Literal["svg", "png"]


def _drawn(draw: Callable[[list[Axes]], None], heights_in: list[float], simulated: bool, kind: Format) -> bytes:
    with matplotlib.rc_context(_STYLE):
        figure = Figure((_WIDTH_IN, sum(heights_in) + 0.2), layout="constrained")
        draw(list(figure.subplots(len(heights_in), squeeze=False, height_ratios=heights_in)[:, 0]))
        if simulated:
            figure.suptitle("SIMULATED", x=0.99, ha="right", color=STOP, size=8, weight="bold")
        figure.savefig(data := io.BytesIO(), format=kind, dpi=200)
    return data.getvalue()


def latency(run: RunRecord, bases: list[RunRecord], kind: Format = "svg") -> bytes | None:
    """Each step's timing beside the baseline's."""
    figures: dict[str, Callable[[StepResult], float | None]] = {
        "Reply onset, ms": lambda step: step.usual_onset_ms,
        "Stop, ms": lambda step: step.stop_ms,
    }
    if any(step.usual_answer_ms not in (None, step.onset_ms) for one in (run, *bases) for step in one.steps):
        figures["Answer, ms"] = lambda step: step.usual_answer_ms

    def timed(runs: list[RunRecord], title: str) -> dict[str, list[float]]:
        steps = grouped((step for one in runs for step in one.steps), lambda step: step.key)
        values = {key: [ms for ms in map(figures[title], own) if ms is not None] for key, own in steps.items()}
        return {key: own for key, own in values.items() if own}

    panels = {title: dict(list(now.items())[:MAX_ROWS]) for title in figures if (now := timed([run], title))}

    def draw(axes: list[Axes]) -> None:
        for ax, (title, now) in zip(axes, panels.items(), strict=True):
            for label, colour, size, values in (
                ("baseline", BEFORE, 22, timed(bases, title)),
                ("this run", NOW, 26, now),
            ):
                if points := [(ms, row) for row, key in enumerate(now) for ms in values.get(key, ())]:
                    ax.scatter(
                        x=[ms for ms, _ in points],
                        y=[row for _, row in points],
                        s=size,
                        color=colour,
                        label=label,
                        linewidths=0,
                    )
            ax.set_yticks(range(len(now)), [key.partition("/")[2][:22] for key in now])
            ax.set_title(title + f" (first {MAX_ROWS} steps)" * (len(timed([run], title)) > MAX_ROWS))
            ax.set(ylim=(len(now) - 0.4, -0.6), xlim=(min(ax.get_xlim()[0], 0), 1.04 * ax.get_xlim()[1]))
            ax.tick_params(length=0)
        if bases:
            axes[0].get_figure().legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)  # type: ignore[union-attr]

    return _drawn(draw, [0.7 + 0.18 * len(now) for now in panels.values()], run.simulated, kind) if panels else None


def success(run: RunRecord) -> bytes | None:
    rates, half = run.figures.by_snr_db, run.figures.half_point

    def draw(axes: list[Axes]) -> None:
        shares, lows, highs = 100 * np.array([(r.n / r.of, r.low, r.high) for r in rates.values()], float).T
        axes[0].errorbar(
            list(rates), shares, np.abs([shares - lows, highs - shares]), color=NOW, marker="o", ecolor=BEFORE
        )
        axes[0].set_xticks(list(rates), [f"{snr:g} dB\n{rate.n}/{rate.of}" for snr, rate in rates.items()])
        axes[0].set(title="Requests passed, % (with 95 % bounds)", ylim=(-4, 104))
        if half:
            axes[0].axvline(half.snr_db, color=STOP, linestyle="--")

    return _drawn(draw, [2.4], run.simulated, "svg") if rates else None


def reverberation(acoustics: Acoustics, simulated: bool) -> bytes | None:
    times_s = {f"{one.octave_hz}": time_s for one in acoustics.decays if (time_s := one.t30_s or one.t20_s)}

    def draw(axes: list[Axes]) -> None:
        axes[0].bar_label(axes[0].bar(list(times_s), list(times_s.values()), color=NOW, width=0.6), fmt="%.2f")
        axes[0].set(title="Reverberation time, s", xlabel="octave, Hz", ylim=(0, 1.2 * max(times_s.values())))

    return _drawn(draw, [1.9], simulated, "svg") if times_s else None


def history(store: Store, run: RunRecord) -> list[RunRecord]:
    """The whole runs of this suite and site that lead up to `run`, oldest first."""
    alike = store.runs(run.is_like, until=run.id)
    whole = (
        one for one in alike if one.id == run.id or (one.status == "complete" and not (one.analysis_of or one.invalid))
    )
    return list(itertools.islice(whole, TREND_RUNS))[::-1]


def trend(runs: list[RunRecord]) -> bytes | None:
    def draw(axes: list[Axes]) -> None:
        summaries = [run.figures for run in runs]
        for label, colour, name in (
            ("answer", BEFORE, "answer_ms"),
            ("onset", NOW, "onset_ms"),
            ("Stop", STOP, "cancel_ms"),
        ):
            medians = [spread.p50 if (spread := getattr(one, name)) else np.nan for one in summaries]
            axes[0].plot(medians, marker="o", markersize=4, color=colour, label=label)
        axes[0].set(title="Median, ms", ylim=(min(axes[0].get_ylim()[0], 0), 1.3 * axes[0].get_ylim()[1]))
        axes[0].legend(ncols=3, loc="upper left", borderpad=0)
        rates = [one.required.passed for one in summaries]
        colours = [
            BAD if run.verdict in ("failed", "regressed") else NOW if run.verdict == "passed" else BEFORE
            for run in runs
        ]
        axes[1].bar(
            range(len(runs)),
            [100 * rate.n / rate.of if rate.of else np.nan for rate in rates],
            color=colours,
            width=0.6,
        )
        axes[1].set(title="Required steps passed, %", ylim=(0, 100))
        for ax in axes:
            ax.set_xticks([0, len(runs) - 1], [f"{runs[0].started.astimezone():%d %b}", "this run"])
            ax.set_xlim(-0.6, len(runs) - 0.4)

    return _drawn(draw, [1.9, 1.4], runs[-1].simulated, "svg") if len(runs) > 1 else None
