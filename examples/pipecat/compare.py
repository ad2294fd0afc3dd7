"""Holds the prober's figures against the room's truth: `compare.py FOLDER`, after `run.py`.

The room knows when each connection began on the assistant's clock. The prober does not, and has
to align the two clocks from what it hears.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from prober.measure.echo_delay import CONTEXT_S

SOUND_M_PER_S = 343.0
STAGE_ENDS = {
    "turn_ended": "LLMContextFrame",
    "first_text": "LLMTextFrame",
    "first_audio": "BotStartedSpeakingFrame",
    "cancelled": "InterruptionFrame",
}


class Timing(NamedTuple):
    step: str
    figure: str
    found_ms: float | None  # by the prober
    true_ms: float
    bound_ms: float | None


def _read(path: Path) -> dict:
    return json.loads(path.read_text(encoding="utf-8"))


def _lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def _takes(record: Path, connections_s: list[float]) -> Iterator[tuple[dict, dict, float]]:
    """Yields each whole take's step, its notes, and when it began on the assistant's clock."""
    connections, earliest_s = [], float("inf")
    for step in _read(record)["steps"]:
        notes = _read(record.parent / step["take"] / "take.json") if step["take"] else None
        if not notes or len(notes["markers"]) < 2:
            continue
        if notes["origin_s"] < earliest_s:  # the prober has opened its device anew
            connections.append([])
        connections[-1].append((step, notes))
        earliest_s = notes["origin_s"] + notes["markers"][-1]["start_s"] - CONTEXT_S - 0.1
    for began_s, takes in zip(connections_s[-len(connections) :], connections, strict=False):
        for step, notes in takes:
            yield step, notes, began_s + notes["origin_s"]


def _stages(name: str, log: dict, frames: list[dict], moments_s: dict) -> Iterator[Timing]:
    """Yields the stages that the prober gives, each with the time between its frames."""
    for end, frame in STAGE_ENDS.items():
        times_s = [one["time_s"] for one in frames if one["frame"] == frame]
        if end == "cancelled":
            moments_s[end] = next((at_s for at_s in times_s if at_s > moments_s["sound"]), None)
        else:
            moments_s[end] = max(
                (at_s for at_s in times_s if at_s < moments_s["sound"] + 0.05), default=None
            )
    for stage in log["stages"]:
        start, end = stage["name"].split("_to_")
        bound_ms = log["alignment_error_ms"] if stage["across_clocks"] else 1
        true_ms = 1000 * (moments_s[end] - moments_s[start])
        yield Timing(name, stage["label"], stage["ms"], true_ms, bound_ms)


def timings(folder: Path) -> Iterator[Timing]:
    """Yields each timing and stage of the last run that the room knows too."""
    record = max(folder.glob("results/*/run.json"))
    flight_s = _read(record)["distance_m"] / SOUND_M_PER_S
    logs = _read(record.parent / "subject-log.json")["steps"]
    lines, frames = _lines(folder / "spoken.jsonl"), _lines(folder / "frames.jsonl")
    spoken = [line for line in lines if line["kind"] != "connection"]
    connections_s = [line["at_s"] for line in lines if line["kind"] == "connection"]
    for step, notes, began_s in _takes(record, connections_s):
        origin_s = began_s + flight_s  # our clips reach the assistant one flight after we play them
        length_s = notes["markers"][-1]["start_s"]
        own = [line for line in spoken if 0 < line["start_s"] - origin_s < length_s]
        answer = next((line for line in own if line["kind"] == "answer"), None)
        if not answer or step["kind"] == "no_reply" or step["reason"] == "turn_split":
            continue
        name = step["id"] + (f"#{step['attempt']}" if step["attempt"] > 1 else "")
        name += f" [{step['arm']}]" if step["arm"] else ""
        asked_s = origin_s + notes["prompt"]["end_s"]
        moments_s = {"prompt_end": asked_s, "sound": own[0]["start_s"], "silence": answer["end_s"]}
        truths = [
            ("onset", own[0]["start_s"] - asked_s, "onset_uncertainty_ms"),
            ("answer", answer["start_s"] - asked_s, "answer_uncertainty_ms"),
        ]
        if notes["cue"]:
            moments_s["cue_end"] = origin_s + notes["cue"]["end_s"]
            truths.append(("cancel", answer["end_s"] - moments_s["cue_end"], "uncertainty_ms"))
        for figure, true_s, bound_key in truths:
            yield Timing(name, figure, step[f"{figure}_ms"], 1000 * true_s, step[bound_key])
        if log := logs.get(f"{step['scenario']}/{name}"):
            yield from _stages(name, log, frames, moments_s)


def main(folder: Path) -> bool:
    """Returns whether there were timings, and each was found."""
    rows = list(timings(folder))
    width = max((len(row.step) for row in rows), default=4) + 2
    print(f"{'step':{width}}{'figure':28}{'true, ms':>9}{'error':>8}{'bound':>8}")
    for step, name, found_ms, true_ms, bound_ms in rows:
        error = "missed" if found_ms is None else f"{found_ms - true_ms:+.1f}"
        print(f"{step:{width}}{name:28}{true_ms:9.0f}{error:>8}{bound_ms or 'none':>8}")
    return bool(rows) and all(row.found_ms is not None for row in rows)


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1])))
