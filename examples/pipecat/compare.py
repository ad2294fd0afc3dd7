"""Holds the prober's figures against the assistant's own log: `compare.py FOLDER`, after `run.py`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

SOUND_M_PER_S = 343.0


def timings(folder: Path) -> Iterator[tuple[str, str, float | None, float, float | None]]:
    """For each timing that the log has: the step, the figure, the prober's value, the true one, and the bound."""
    record = max(folder.glob("results/*/run.json"))
    run = json.loads(record.read_text(encoding="utf-8"))
    log = [json.loads(line) for line in (folder / "spoken.jsonl").read_text(encoding="utf-8").splitlines()]
    log = [line for line in log if line["connection"] == log[-1]["connection"]]
    for step in run["steps"]:
        if not step["take"] or step["kind"] == "no_reply":
            continue
        # The take says when the prober played its clips. They reach the assistant one flight later.
        notes = json.loads((record.parent / step["take"] / "take.json").read_text(encoding="utf-8"))
        if len(notes["markers"]) < 2:
            continue
        origin_s = notes["origin_s"] + run["distance_m"] / SOUND_M_PER_S
        own = [line for line in log if 0 < line["start_s"] - origin_s < notes["markers"][-1]["start_s"]]
        answer = next((line for line in own if line["kind"] == "answer"), None)
        if not answer:
            continue
        asked_s = origin_s + notes["prompt"]["end_s"]
        truths = [("onset", own[0]["start_s"] - asked_s, "onset_"), ("answer", answer["start_s"] - asked_s, "answer_")]
        if notes["cue"]:
            truths.append(("cancel", answer["end_s"] - origin_s - notes["cue"]["end_s"], ""))
        for name, true_s, bound in truths:
            yield step["id"], name, step[f"{name}_ms"], 1000 * true_s, step[f"{bound}uncertainty_ms"]


def main(folder: Path) -> bool:
    """Returns whether there were timings, and each was found."""
    rows = list(timings(folder))
    print(f"{'step':14}{'figure':8}{'log, ms':>9}{'error':>8}{'bound':>8}")
    for step, name, found_ms, true_ms, bound_ms in rows:
        error = "missed" if found_ms is None else f"{found_ms - true_ms:+.1f}"
        print(f"{step:14}{name:8}{true_ms:9.0f}{error:>8}{bound_ms or 'none':>8}")
    return bool(rows) and all(found_ms is not None for _, _, found_ms, _, _ in rows)


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1])))
