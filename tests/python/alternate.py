"""writ and `deltalake` take turns at one table, and must agree on every version and its changes.

usage: alternate.py WRIT SEED STEPS     (in an empty folder)
"""

import json
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake

WRIT, SEED, STEPS = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
SCHEMA = pa.schema([("id", pa.int64()), ("zone", pa.string()), ("n", pa.int64())])
ZONES = ["north", "a b", "x/y", "50%", "é=1", None]
FEED = {"delta.enableChangeDataFeed": "true", "delta.checkpointInterval": "4"}
SHAPES = {
    "plain": (None, FEED),
    "partitioned": ("zone", FEED),
    "vectors": (None, FEED | {"delta.enableDeletionVectors": "true"}),
}


def writ(sql):
    command = [WRIT, "--allow-ungoverned", "--format=jsonl"]
    done = subprocess.run(command, input=sql, capture_output=True, text=True)
    assert done.returncode == 0, f"{sql}\n{done.stderr}"
    return [json.loads(line) for line in done.stdout.splitlines() if line]


def values(rows):
    cells = (", ".join("NULL" if cell is None else repr(cell) for cell in row) for row in rows)
    return f"SELECT * FROM VALUES ({'), ('.join(cells)}) AS v(id, zone, n)"


def arrow(rows):
    return pa.table(list(zip(*rows, strict=True)), schema=SCHEMA)


def upsert(table, rows):
    merge = table.merge(arrow(rows), "t.id = s.id", source_alias="s", target_alias="t")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()


def step(kind, rng, t, model):
    """The work as SQL, as a call of `deltalake`, and as the rows that it leaves."""

    def rows_of(ids):
        return [(id, rng.choice(ZONES), rng.randrange(10**6)) for id in ids]

    top = max(model)
    new = rows_of(range(top + 1, top + 6))
    # Each step takes some row, so that each makes a version, and none takes them all.
    chosen = sorted(rng.sample(sorted(model), min(3, len(model) - 1)))
    where = f"id IN ({', '.join(map(str, chosen))})"
    others = {id: row for id, row in model.items() if id not in chosen}

    def plus(base, rows):
        return base | {row[0]: row for row in rows}

    changed, replacement = rows_of(chosen) + new, rows_of(chosen)
    return {
        "append": (
            f"INSERT INTO {t} {values(new)}",
            lambda table: write_deltalake(table, arrow(new), mode="append"),
            plus(model, new),
        ),
        "update": (
            f"UPDATE {t} SET n = n + 1, zone = 'a b' WHERE {where}",
            lambda table: table.update({"n": "n + 1", "zone": "'a b'"}, predicate=where),
            plus(model, [(id, "a b", model[id][2] + 1) for id in chosen]),
        ),
        "delete": (f"DELETE FROM {t} WHERE {where}", lambda table: table.delete(where), others),
        "upsert": (
            f"MERGE INTO {t} t USING ({values(changed)}) s ON t.id = s.id "
            "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
            lambda table: upsert(table, changed),
            plus(model, changed),
        ),
        "replace": (
            f"INSERT INTO {t} REPLACE WHERE {where} {values(replacement)}",
            lambda table: write_deltalake(
                table, arrow(replacement), mode="overwrite", predicate=where
            ),
            plus(others, replacement),
        ),
        "overwrite": (
            f"INSERT OVERWRITE {t} {values(changed)}",
            lambda table: write_deltalake(table, arrow(changed), mode="overwrite"),
            plus({}, changed),
        ),
        "optimize": (f"OPTIMIZE {t}", lambda table: table.optimize.compact(), model),
    }[kind]


def bag(rows, *more):
    return Counter(tuple(row.get(name) for name in (*SCHEMA.names, *more)) for row in rows)


def check(path, t, versions):
    reads = (f"SELECT {v} AS version, * FROM {t} VERSION AS OF {v};" for v in versions)
    by_writ = writ("\n".join(reads))
    marks = ("_commit_version", "_change_type")
    feed = bag(writ(f"SELECT * FROM table_changes('{t}', 0)"), *marks)
    other_feed = pa.table(DeltaTable(path).load_cdf(starting_version=0).read_all()).to_pylist()
    assert feed == bag(other_feed, *marks), (path, feed - bag(other_feed, *marks))
    replayed = Counter()
    for version, model in versions.items():
        expected = Counter(model.values())
        query = QueryBuilder().register("t", DeltaTable(path, version=version))
        assert bag(pa.table(query.execute("SELECT * FROM t")).to_pylist()) == expected, version
        assert bag(row for row in by_writ if row["version"] == version) == expected, version
        for (*row, at, kind), count in feed.items():
            if at == version:
                replayed[tuple(row)] += count if kind in ("insert", "update_postimage") else -count
        assert replayed == expected, f"{path}: the feed does not lead to version {version}"


def main():
    rng = random.Random(SEED)
    kinds = ["append", "update", "delete", "upsert", "replace", "optimize", "overwrite"]
    for name, (partition, properties) in SHAPES.items():
        path = Path(name).resolve()
        t = f"delta.`{path}`"
        model = {id: (id, rng.choice(ZONES), id) for id in range(40)}
        first = arrow(model.values())
        write_deltalake(path, first, partition_by=partition, configuration=properties)
        versions = {0: model}
        # The kinds are odd in number, so each falls to both writers in turn.
        for turn in range(STEPS):
            sql, call, model = step(kinds[turn % len(kinds)], rng, t, model)
            if turn % 2:
                call(DeltaTable(path))
            else:
                writ(sql)
            versions[DeltaTable(path).version()] = model
        assert len(versions) > STEPS * 0.8
        check(path, t, versions)


main()
