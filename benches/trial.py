"""One engine doing one line once, on its own copy of the table."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import s3
from data import Data, read_csv, read_table
from work import Create, Line, Step

HERE = Path(__file__).resolve().parent


class Failed(Exception):
    """An engine could not do the work."""


@dataclass(frozen=True)
class Trial:
    seconds: float
    peak: int
    # Empty and zero unless the result was read back.
    rows: str = ""
    size: int = 0


@dataclass(frozen=True)
class Bench:
    data: Data
    writ: Path
    flags: list[str]
    patience: float
    keeps: bool

    @property
    def peer_seconds(self) -> float:
        return self.patience * max(1, self.data.scale)

    def trial(self, line: Line, engine: str, read_back: bool) -> Trial:
        folder = self.data.root / f"run-{line.name}-{engine}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        table = folder / "t"
        if line.table and not isinstance(line.steps[0], Create):
            # No engine changes a file in place, so links are as good as copies.
            shutil.copytree(self.data.table(line.table), table, copy_function=os.link)
        with s3.serve(table) if line.on_s3 else nullcontext(str(table)) as location:
            if engine == "writ":
                usage = measure(self.writ_command(line, location, folder), folder, "rows.csv")
            else:
                command = [sys.executable, str(HERE / "peer.py"), engine, line.name, location]
                command += [
                    *self.source(line.steps[0]),
                    f"--seconds={self.peer_seconds}",
                ]
                usage = measure(command, folder, "output")
                usage["seconds"] = float((folder / "seconds").read_text())
            if read_back and line.is_query:
                usage["rows"] = read_csv(folder / "rows.csv")
            elif read_back:
                usage["rows"], usage["size"] = read_table(location)
        if not self.keeps:
            shutil.rmtree(folder)
        return Trial(**usage)

    def source(self, step: Step) -> list[str]:
        return [str(self.data.input(step.source))] if step.source else []

    def script(self, steps: list[Step]) -> str:
        def source(step: Step) -> str:
            return f"{step.source.format}.`{self.data.input(step.source)}`" if step.source else ""

        return "".join(f"{step.sql(source(step))};\n" for step in steps)

    def writ_command(self, line: Line, location: str, folder: Path) -> list[str]:
        """Makes `folder` a project, in which the command that this returns can be run again."""
        (folder / "writ.toml").touch()
        (folder / "contracts").mkdir()
        contracts: dict[str, Any] = {
            f"other_{n}": {"columns": [{"name": f"c{c}", "type": "STRING"} for c in range(16)]}
            for n in range(line.other_contracts)
        }
        if line.table:
            place = {"type": "EXTERNAL", "location": location}
            contracts["t"] = self.data.contract(line.table) | place | line.rules
        for name, fields in contracts.items():
            contract = {"catalog": "main", "schema": "default", "name": name} | fields
            (folder / "contracts" / f"{name}.json").write_text(json.dumps(contract, indent=2))
        writ = [str(self.writ), *self.flags, "--format=csv"]
        if line.setup:
            (folder / "setup.sql").write_text(self.script(line.setup))
            measure([*writ, "setup.sql"], folder, "output")
        if line.through_library:
            return [str(self.writ.parent / "examples" / "upsert"), *self.library_arguments(line)]
        (folder / "timed.sql").write_text(self.script(line.steps))
        return [*writ, "timed.sql"]

    def library_arguments(self, line: Line) -> list[str]:
        [step] = line.steps
        return ["t", *self.source(step), *getattr(step, "key", ())]


def measure(command: list[str], folder: Path, output: str) -> dict[str, Any]:
    # So that this run's fsync does not pay for what the last one left unwritten.
    os.sync()
    with (folder / output).open("wb") as stdout:
        measured = [sys.executable, "-S", str(HERE / "measure.py"), *command]
        done = subprocess.run(measured, cwd=folder, stdout=stdout, stderr=subprocess.PIPE)
    if done.returncode:
        raise Failed(done.stderr.decode(errors="replace").strip()[-600:])
    return dict(json.loads((folder / "usage.json").read_text()))
