"""Judges the typed, model-labelled replies of `replies.jsonl`, and prints its mistakes and counts.

A line has a `text`, the `right` outcome, and either a shipped `suite` and `step`, or a `language`
and an `expect`. It may have the request as `asked`, and the reply before it as `previous`.
"""

import json
import sys
from collections import Counter
from pathlib import Path

from prober import SHIPPED
from prober.config.home import Home
from prober.config.step import Step
from prober.judge.checks import WordJudge
from prober.judge.verdict import Verdict


def judged(case: dict) -> Verdict:
    if "expect" in case:
        step = Step(id="step", kind="reply", say=("ask",), expect=case["expect"])
        judge = WordJudge(case["language"])
        asked = case.get("asked", "")
    else:
        suite = Home(SHIPPED).suite(case["suite"])[1]
        step = suite.step(case["step"])
        judge = WordJudge(suite.language, suite.aliases)
        asked = " ".join(suite.clips[clip].text or "" for clip in step.said)
    return judge.typed(step, case["text"], [case["previous"]] if "previous" in case else [], asked)


def main() -> None:
    path = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("replies.jsonl")
    counts = Counter(right=0, false_passes=0, false_fails=0, uncertain=0)
    for case in map(json.loads, path.read_text("utf-8").splitlines()):
        verdict = judged(case)
        kinds = {"pass": "false_passes", "fail": "false_fails", case["right"]: "right"}
        counts[kinds.get(verdict.outcome, "uncertain")] += 1
        if verdict.outcome != case["right"]:
            print(f"wanted {case['right']}, got {verdict.outcome}: {case['text']}")
            print(f"    {verdict.detail}")
    print(json.dumps(counts))


if __name__ == "__main__":
    main()
