"""Results as Markdown tables and an SVG chart."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape
from statistics import geometric_mean

from trial import Trial
from work import Line

NAMES = {"deltalake": "`deltalake`", "sail": "Sail", "datafusion": "DataFusion"}


@dataclass(frozen=True)
class Result:
    line: Line
    writ: Trial
    # A peer that could not do the work, or got other rows than the rest, has a word instead.
    peers: dict[str, Trial | str]
    baseline: Trial | None

    @property
    def rival(self) -> Trial | None:
        """The faster peer."""
        trials = [trial for trial in self.peers.values() if isinstance(trial, Trial)]
        return min(trials, key=lambda trial: trial.seconds, default=None)

    @property
    def ratio(self) -> float | None:
        return self.rival.seconds / self.writ.seconds if self.rival else None


def seconds(trial: Trial | str) -> str:
    if isinstance(trial, str):
        return trial
    return f"{trial.seconds:.{3 if trial.seconds < 0.1 else 2}f} s"


def megabytes(trial: Trial | None) -> str:
    return f"{trial.peak / 1e6:,.0f} MB" if trial else ""


def judged(figure: str, is_met: bool) -> str:
    return figure if is_met else f"**{figure}** (short)"


def table(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---"] + ["--:"] * (len(header) - 1)
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])


def against_peers(results: list[Result]) -> str:
    peers = [peer for peer in NAMES if any(peer in result.peers for result in results)]
    header = ["Work", "writ", *(NAMES[peer] for peer in peers), "Ratio", "Goal"]
    header += ["Memory", "Peer's memory", "Size to peer's"]
    rows = []
    for result in results:
        line, writ, rival, ratio = result.line, result.writ, result.rival, result.ratio
        rows.append(
            [line.title, seconds(writ), *(seconds(result.peers.get(peer, "")) for peer in peers)]
            + [judged(f"{ratio:.1f}x", ratio >= line.goal) if ratio else "", f"{line.goal:g}x"]
            + [megabytes(writ), megabytes(rival)]
            + [f"{writ.size / rival.size:.0%}" if rival and rival.size else ""]
        )
    ratios = [result.ratio for result in results if result.ratio]
    mean = f"\nGeometric mean of the ratios: {geometric_mean(ratios):.1f}x.\n" if ratios else ""
    return table(header, rows) + mean


def against_itself(results: list[Result]) -> str:
    rows = []
    for result in results:
        line, writ, baseline = result.line, result.writ, result.baseline
        if baseline:
            cost = writ.seconds / baseline.seconds
            cells = [f"{seconds(writ)}, {seconds(baseline)}"]
            cells += [judged(f"{cost - 1:+.0%}", cost <= line.goal), f"{line.goal - 1:+.0%}"]
        else:
            cells = [judged(seconds(writ), writ.seconds <= line.goal), "", f"{line.goal:g} s"]
        rows.append([line.title, *cells])
    return table(["Work", "writ", "Cost", "At most"], rows)


def markdown(results: list[Result]) -> str:
    return against_peers(results) if results[0].line.peers else against_itself(results)


def chart(results: list[Result]) -> str:
    """One bar a line: how many times as fast as the faster peer."""
    bars = [(result.line.title, result.ratio) for result in results if result.ratio]
    left, top, step, width = 220, 44, 24, 720
    unit = (width - left - 56) / max([1, *(ratio for _, ratio in bars)])
    bottom = top + step * len(bars)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 28}" '
        f'width="{width}" font-family="sans-serif" font-size="13" fill="#24292f">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        '<text x="12" y="24" font-weight="bold">Speed of writ, relative to the faster peer</text>',
    ]
    for row, (title, ratio) in enumerate(bars):
        y, length = top + row * step, ratio * unit
        parts += [
            f'<text x="{left - 8}" y="{y + 13}" text-anchor="end">{escape(title)}</text>',
            f'<rect x="{left}" y="{y}" width="{length:.1f}" height="17" fill="#3572b0"/>',
            f'<text x="{left + max(length, unit) + 6:.1f}" y="{y + 13}">{ratio:.1f}x</text>',
        ]
    peer = f"{left + unit:.1f}"
    parts += [
        f'<path d="M{peer} {top - 4}V{bottom + 4}" stroke="#24292f" stroke-dasharray="3"/>',
        f'<text x="{peer}" y="{bottom + 18}" text-anchor="middle">peer</text>',
        "</svg>\n",
    ]
    return "\n".join(parts)
