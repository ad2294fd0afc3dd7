"""The replies in two recordings, in words."""

from prober.pipeline.pair import PairResult
from prober.report.tables import bound_text


def describe(result: PairResult) -> list[str]:
    """Return a headline, the delay of the recordings, and a line for each reply."""
    if result.reason:
        return [f"These recordings cannot be measured ({result.reason}).", result.detail]
    n_replies = len(result.replies)
    count = f"{n_replies or 'No'} {'replies' if n_replies > 1 else 'reply'}"
    rig = f"Delay {result.device_delay_ms:.1f} ms, drift {result.drift_ppm:+.1f} ppm"
    if result.echo_removed_db is not None:
        rig += f", {result.echo_removed_db:.0f} dB of echo removed"
    lines = [f"{count} in the heard file", f"  {rig}"]
    for reply in result.replies:
        start = f"{reply.start_s:.3f} s{bound_text(reply.uncertainty_ms)}"
        lines.append(f"  {start} to {reply.end_s:.3f} s  “{reply.transcript}”")
    return lines
