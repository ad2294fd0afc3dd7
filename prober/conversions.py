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


def _daemon_state(state: Json) -> None:
    if "settle" in state.get("problems", {}):
        state["problems"]["report"] = state["problems"].pop("settle")


BY_MODEL: dict[str, Callable[[Json], None]] = {
    "RunRecord": _run,
    "Baseline": _baseline,
    "DigestEntry": _digest_entry,
    "DaemonState": _daemon_state,
}


def convert(model_name: str, data: Any) -> None:
    """Converts the JSON of a model in place. Damage is left for the model to find and name."""
    if conversion := BY_MODEL.get(model_name):
        with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError):
            conversion(data)
