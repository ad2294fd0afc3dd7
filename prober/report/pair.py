"""The replies in two recordings, in words."""

from prober.pipeline.pair import PairResult
from prober.report.tables import bound_text


def describe(result: PairResult) -> list[str]:
    """The first line is the headline."""
    if result.reason:
        return [f"These recordings cannot be measured ({result.reason}).", result.detail]
    n_replies = len(result.replies)
    removed = "" if result.echo_removed_db is None else f", {result.echo_removed_db:.0f} dB of echo removed"
    return [
        f"{n_replies or 'No'} {'replies' if n_replies > 1 else 'reply'} in the heard file",
        f"  Delay {result.device_delay_ms:.1f} ms, drift {result.drift_ppm:+.1f} ppm{removed}",
        *(
            f"  {reply.start_s:.3f} s{bound_text(reply.uncertainty_ms)} to {reply.end_s:.3f} s  “{reply.transcript}”"
            for reply in result.replies
        ),
    ]
