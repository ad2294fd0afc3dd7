"""Summaries of timing errors as lines of text."""

from prober.verify.errors import ErrorSummary


def _timings(row: ErrorSummary) -> str:
    counts = f"{row.n - row.n_missed:>4}/{row.n:<3}"
    if row.absolute_p50_ms is None:
        return f"{counts}{'-':>7}{'':33}"
    covered = "" if row.covered is None else f"{row.covered:.0%}"
    signed = f"{row.p5_ms:+.0f} to {row.p95_ms:+.0f}"
    return f"{counts}{row.absolute_p50_ms:7.1f}{row.absolute_p95_ms:8.1f}{signed:>17}{covered:>8}"


def table(summaries: list[ErrorSummary]) -> list[str]:
    heading = f"{'timed':>7} {'|p50|':>7}{'|p95|':>8}{'p5 to p95':>17}{'covered':>8}{'false':>6}"
    lines = [f"{'':26}{heading}"]
    condition = None
    for row in summaries:
        if row.condition != condition:
            condition = row.condition
            lines.append(condition)
        n_false = "" if row.n_false is None else row.n_false
        lines.append(f"  {row.method:17}{row.figure:7}{_timings(row)}{n_false:>6}".rstrip())
        if row.missed_for:
            reasons = ", ".join(f"{n} {reason}" for reason, n in row.missed_for.items())
            lines.append(f"    not timed: {reasons}")
    return lines
