"""Brings what earlier releases stored into today's form, as it is read.

A conversion works on the parsed JSON and fills in only what is missing. The file stays as it is.
"""

import contextlib
import re
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]


def _expect(step: Json) -> Json:
    """What a step expected, from the details of its checks. A limit that they omit is None."""
    expect: Json = {"rubric": step["rubric"]} if step.get("rubric") else {}
    for check in step.get("checks", []):
        name, detail = check["name"], check["detail"]
        if name in ("contains", "forbids", "matches"):
            expect.setdefault(name, []).append(detail.partition("'")[2][:-1])
        elif name == "number":
            numbers = map(float, re.findall(r"-?\d\S*", detail))
            expect |= dict(zip(("number", "tolerance"), numbers, strict=False))
        elif name in ("does_task", "differs_from_previous"):
            expect[name] = "by a weaker rule"  # so that it equals no expectation of today
        else:
            expect[name] = None
    return expect


def _step(step: Json) -> None:
    if step.get("expect") is None and (step.get("checks") or step["outcome"] == "pass"):
        step["expect"] = _expect(step)
    if step.get("onset_uncertainty_ms") is None and step.get("cancel_ms") is None:
        step["onset_uncertainty_ms"] = step.get("uncertainty_ms")
    if not step.get("events"):
        step["events"] = [part | {"kind": "answer"} for part in step.get("parts", [])]


def _run(run: Json) -> None:
    for step in run["steps"]:
        _step(step)
    if (run.get("comparison") or {}).get("baseline_unreadable"):
        run["comparison"]["incomplete"] = True
    if not run.get("invocation"):
        # --simulate always allows stand-ins. A room file's simulator is a command.
        devices, subject = (run.get("calibration") or {}).get("devices", {}), run.get("subject", {})
        is_own_simulator = run["selection"]["stand_ins"] and "command" not in devices
        run["invocation"] = {
            "room": run["room"],
            "suite": run["suite"],
            "simulate": run["simulated"] and is_own_simulator,
            "settings": subject.get("settings", {}),
            "state": subject.get("state"),
        }


def _baseline(baseline: Json) -> None:
    for run in baseline["runs"]:
        _run(run)


def _digest_entry(entry: Json) -> None:
    if not entry.get("verdict") and " PASSED" in entry["line"]:
        entry["verdict"] = "passed"


_NAMED_KINDS = {
    *("missed", "unchecked", "home", "settings", "schedule", "clock", "token", "sending"),
    *("commands", "report", "notes", "tick", "task", "chats", "heartbeat"),
}


def _told_row(name: str, text: str, kind_of_check: str) -> Json:
    """The row for one of the daemon's problems or remarks. Its reason was not stored."""
    kind, _, about = name.partition(" ")
    if kind not in _NAMED_KINDS:
        kind, about = kind_of_check, name  # the next check of the files replaces it
    return {"cause": {"kind": kind, "about": about}, "text": text}


def _daemon_state(state: Json) -> None:
    problems, remarks = state.get("problems", {}), state.get("remarks", {})
    if "settle" in problems:
        problems["report"] = problems.pop("settle")
    state["told"] = [
        *(_told_row(name, text, "files") for name, text in problems.items()),
        *(_told_row(name, text, "file_remark") for name, text in remarks.items()),
    ]


def _told_table(table: Json) -> None:
    """A breakdown or a report's gist, each once a file of its own. Its name says of which run."""
    if "finding" in table:
        kind = "rig" if table.get("of_rig", True) else "start"
        earlier = dict(enumerate(table.get("earlier_findings", []), 1))
        row = {"cause": {"kind": kind}, "text": table["finding"]}
        table["rows"] = [row | {"earlier": {f"earlier {n}": text for n, text in earlier.items()}}]
    elif "gist" in table:
        table["rows"] = [{"cause": {"kind": "result"}, "text": "; ".join(table["gist"])}]


BY_MODEL: dict[str, Callable[[Json], None]] = {
    "RunRecord": _run,
    "Baseline": _baseline,
    "DigestEntry": _digest_entry,
    "DaemonState": _daemon_state,
    "Table": _told_table,
}


def convert(model_name: str, data: Any) -> None:
    """Converts the JSON of a model in place. Damage is left for the model to find and name."""
    if conversion := BY_MODEL.get(model_name):
        with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError):
            conversion(data)
