#!/usr/bin/env python3
"""Times writ against other Delta writers, and checks the rows that each ends with.

    pip install -r benches/requirements.txt
    cargo build --release --bins --examples
    python benches/run.py

With --keep, each run's project stays under the data folder, in run-LINE-ENGINE, for a profiler.
"""

from __future__ import annotations

import argparse
import os
import platform
import re
import shlex
import sys
from dataclasses import replace
from fnmatch import fnmatch
from importlib.metadata import version
from pathlib import Path
from statistics import median

import report
from data import Data
from lines import GROUPS, LINES
from report import Result
from trial import HERE, Bench, Failed, Trial
from work import Line

DOCS = HERE.parent / "docs"


def arguments() -> argparse.Namespace:
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "writ-bench"
    target = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parent / "target"))
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="".join(f"{g}: {' '.join(x.name for x in xs)}\n" for g, xs in GROUPS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("lines", nargs="*", default=["*"], help="lines, groups or patterns; default: all")
    add("--peers", default=",".join(report.NAMES), help="default: %(default)s; or none")
    add("--scale", type=float, default=1, help="TPC-H scale; 1 is 6 million rows")
    add("--repeat", type=int, default=3, help="runs, of which the median counts; default: 3")
    add("--patience", type=float, default=120, help="seconds for a peer at scale 1; default: 120")
    add("--writ", type=Path, default=target / "release" / "writ", help="default: %(default)s")
    add("--flags", default="", help="for writ, such as --flags='--memory-limit 2GB'")
    add("--data", type=Path, default=cache, help="default: %(default)s")
    add("--keep", action="store_true", help="keep the last project of each line and engine")
    add("--publish", action="store_true", help="put the results in docs/performance.md")
    args = parser.parse_args()
    for pattern in args.lines:
        if not any(fnmatch(name, pattern) for name in [*GROUPS, *LINES]):
            parser.error(f"no line or group is called {pattern}")
    if unknown := set(args.peers.split(",")) - {*report.NAMES, "none"}:
        parser.error(f"no peer is called {unknown.pop()}")
    if not args.writ.is_file():
        parser.error(f"{args.writ} does not exist: run cargo build --release --bins --examples")
    return args


def middle(trials: list[Trial]) -> Trial:
    """The first trial, which was read back, with the median time and the highest peak."""
    seconds, peak = median(t.seconds for t in trials), max(t.peak for t in trials)
    return replace(trials[0], seconds=seconds, peak=peak)


def is_far_behind(name: str, line: Line, trials: dict[str, list[Trial]]) -> bool:
    """Whether a peer's first run shows that it will not be the one to beat."""
    firsts = {peer: runs[0].seconds for peer, runs in trials.items() if peer in line.peers}
    return name in firsts and firsts[name] > 3 * min(firsts.values())


def run_line(bench: Bench, line: Line, peers: list[str], repeat: int) -> Result:
    entrants = {"writ": (line, "writ")} | {p: (line, p) for p in line.peers if p in peers}
    if line.baseline:
        entrants["baseline"] = (line.baseline, "writ")
    trials: dict[str, list[Trial]] = {name: [] for name in entrants}
    failures: dict[str, str] = {}
    # In turns, so that a slow minute of the machine's falls on all alike.
    for turn in range(repeat):
        for name in list(trials):
            if turn > 0 and is_far_behind(name, line, trials):
                continue
            try:
                trials[name].append(bench.trial(*entrants[name], read_back=turn == 0))
            except Failed as error:
                if name not in line.peers:
                    raise
                print(f"{line.name}: {name} failed: {error}", file=sys.stderr)
                is_slow = "for want of time" in str(error)
                failures[name] = f"over {bench.peer_seconds:g} s" if is_slow else "fails"
                del trials[name]
    best = {name: middle(runs) for name, runs in trials.items()}
    expected = bench.data.expected_rows(line)
    if best["writ"].rows != expected:
        raise Failed(f"WRONG RESULT: {best['writ'].rows}, where {expected} are expected")
    outcomes: dict[str, Trial | str] = {
        peer: failures[peer]
        if peer not in best
        else best[peer]
        if best[peer].rows == expected
        else "wrong"
        for peer in entrants
        if peer in line.peers
    }
    return Result(line, best["writ"], outcomes, best.get("baseline"))


def setting(args: argparse.Namespace) -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    peers = ", ".join(f"`{name}` {version(name)}" for name in ("deltalake", "pysail", "datafusion"))
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB, "
        f"{platform.system()}. Scale {args.scale:g}. {peers}.\n"
    )


def publish(sections: dict[str, str]) -> None:
    """Replaces what stands between `<!-- NAME -->` and `<!-- /NAME -->`."""
    page = DOCS / "performance.md"
    text = page.read_text() if page.exists() else "# Performance\n"
    for name, body in sections.items():
        start, end = f"<!-- {name} -->\n", f"<!-- /{name} -->\n"
        before, _, rest = text.partition(start) if start in text else (text + "\n", "", "")
        text = f"{before}{start}\n{body}\n{end}{rest.partition(end)[2]}"
    page.write_text(text)


def main() -> int:
    args = arguments()
    data = Data(args.data.resolve(), args.scale)
    bench = Bench(data, args.writ.resolve(), shlex.split(args.flags), args.patience, args.keep)
    sections, has_failed = {"setting": setting(args)}, False
    results: dict[str, list[Result]] = {}
    for group, lines in GROUPS.items():
        for line in lines:
            if not any(fnmatch(n, pattern) for n in (group, line.name) for pattern in args.lines):
                continue
            try:
                result = run_line(bench, line, args.peers.split(","), args.repeat)
            except Failed as error:
                print(f"{line.name}: {error}", file=sys.stderr)
                has_failed = True
                continue
            print(f"{line.name}: {report.seconds(result.writ)}", file=sys.stderr)
            results.setdefault(group, []).append(result)
    runs = (
        f"\nEach time is the median of {args.repeat} runs.\n" if args.repeat > 1 else "\nOne run.\n"
    )
    sections |= {group: report.markdown(done) + runs for group, done in results.items()}
    print("\n".join(sections.values()))
    if args.publish and not has_failed:
        publish(sections)
        if "writes" in results:
            (DOCS / "performance.svg").write_text(report.chart(results["writes"]))
    return has_failed


if __name__ == "__main__":
    sys.exit(main())
