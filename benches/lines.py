"""The lines of the benchmark, and the data that they run on."""

from __future__ import annotations

from dataclasses import replace

from work import (
    Append,
    Create,
    Delete,
    Input,
    Insert,
    Line,
    Optimize,
    Replace,
    Select,
    Step,
    Table,
    Update,
    Upsert,
)

LINEITEM = Input("lineitem.parquet")
KEY = ("l_orderkey", "l_linenumber")
PLAIN = Table("plain", LINEITEM)
BY_MODE = Table("by-mode", LINEITEM, partition="l_shipmode")
VECTORS = Table("vectors", LINEITEM, deletion_vectors=True)

LAST_ORDER = "(SELECT max(l_orderkey) FROM {0})"
THREE_CHANGES = (
    "CAST(l_quantity + 1 AS DECIMAL(15,2)) AS l_quantity, 'F' AS l_linestatus, "
    "l_receiptdate + 1 AS l_receiptdate"
)
STEPPED = ("l_partkey", "l_suppkey", "l_shipdate", "l_commitdate", "l_receiptdate")
DECIMALS = ("l_quantity", "l_extendedprice", "l_discount", "l_tax")
TEXTS = ("l_returnflag", "l_linestatus", "l_shipinstruct", "l_shipmode", "l_comment")
EVERY_CHANGE = ", ".join(
    [f"{c} + 1 AS {c}" for c in STEPPED]
    + [f"CAST({c} + 0.01 AS DECIMAL(15,2)) AS {c}" for c in DECIMALS]
    + [f"{c} || '*' AS {c}" for c in TEXTS]
)


def new_orders(share: float) -> str:
    return (
        f"SELECT * REPLACE (l_orderkey + {LAST_ORDER} AS l_orderkey) FROM {{0}} "
        f"WHERE l_orderkey <= {share} * {LAST_ORDER}"
    )


def upsert(name: str, share: float, where: str = "", changes: str = THREE_CHANGES) -> Upsert:
    """An upsert of `share` of the table's rows, of which nine in ten exist and one is new."""
    where = where or f"hash(l_orderkey, l_linenumber, '{name}') % 100000 < {share * 90000}"
    query = f"SELECT * REPLACE ({changes}) FROM {{0}} WHERE {where} UNION ALL "
    return Upsert(Input(f"{name}.parquet", query + new_orders(share / 10), LINEITEM), KEY)


def small_steps() -> list[Step]:
    steps: list[Step] = []
    for n in range(100):
        steps += [
            Insert((5000 + n, f"item {5000 + n}", n)),
            Update("quantity", "quantity + 1", f"id = {n * 37}"),
            Delete(f"id = {n * 41 + 3}"),
        ]
    return steps


def tenth(extension: str) -> Append:
    return Append(Input(f"tenth.{extension}", new_orders(0.1), LINEITEM))


AIR = "l_shipmode = 'AIR'"
AIR_ROWS = Input(
    "air.parquet", f"SELECT * REPLACE ({THREE_CHANGES}) FROM {{0}} WHERE {AIR}", LINEITEM
)
SMALL = Input(
    "small.parquet",
    "SELECT i AS id, 'item ' || i AS name, i % 50 AS quantity FROM range(5000) r(i)",
)
ONE_ORDER = "l_orderkey = 32000"
TWO_PERCENT = Delete("l_quantity = 17")
RECENT = upsert("recent", 0.01, f"l_orderkey > 0.991 * {LAST_ORDER}")
SCATTERED = upsert("scattered", 0.01)

APPEND = Line("append", "Append 10% from Parquet", PLAIN, [tenth("parquet")], 2)
UPSERT = Line("upsert", "Upsert 1%, scattered", PLAIN, [SCATTERED], 3)
WRITES = [
    Line("create", "Create from Parquet", PLAIN, [Create(LINEITEM)], 2),
    APPEND,
    Line("replace", "Replace one of 7 partitions", BY_MODE, [Replace(AIR_ROWS, AIR)], 2),
    Line("append-csv", "Append 10% from CSV", PLAIN, [tenth("csv")], 1),
    Line("update", "UPDATE a seventh of the rows", PLAIN, [Update("l_tax", "0.09", AIR)], 4),
    Line("update-one", "UPDATE one order", PLAIN, [Update("l_tax", "0.09", ONE_ORDER)], 4),
    Line("delete-one", "DELETE one order", PLAIN, [Delete(ONE_ORDER)], 2),
    Line("delete", "DELETE 2%, scattered", PLAIN, [TWO_PERCENT], 1),
    Line("delete-vectors", "DELETE 2%, deletion vectors", VECTORS, [TWO_PERCENT], 1),
    Line("upsert-recent", "Upsert 1%, recent keys", PLAIN, [RECENT], 3),
    UPSERT,
    Line("upsert-partitioned", "Upsert 1%, partitioned", BY_MODE, [SCATTERED], 3),
    Line("upsert-vectors", "Upsert 1%, deletion vectors", VECTORS, [SCATTERED], 4),
    Line("upsert-half", "Upsert 50%", PLAIN, [upsert("half", 0.5)], 2.5),
    Line("script", "300 small statements", Table("small", SMALL), small_steps(), 4),
]


def shaped(name: str, title: str, columns: str, change: str, every: int) -> Line:
    """A 1% upsert on a table of another shape, with one row for `every` of `lineitem`."""
    numbered = "(SELECT l_orderkey * 8 + l_linenumber AS n, * FROM {0})"
    rows = Input(
        f"{name}.parquet",
        f"SELECT {columns} FROM {numbered} WHERE hash(n) % {every} = 0",
        LINEITEM,
    )
    changed = f"SELECT * REPLACE ({change}) FROM {{0}} WHERE hash(id, 1) % 100 = 0"
    source = Input(f"{name}-changes.parquet", changed, rows)
    return Line(name, f"Upsert 1%, {title}", Table(name, rows), [Upsert(source, ("id",))])


FACTS = "l_partkey AS part, l_extendedprice AS price, l_shipdate AS day, l_comment AS note"
KINDS = ("(n * K) % 1000", "(n % (K + 900)) / 8", "chr(65 + (n % K % 26)::INT)")
MANY_COLUMNS = ", ".join(f"{KINDS[i % 3].replace('K', str(i + 7))} AS c{i}" for i in range(300))
NESTED = (
    "n AS id, struct_pack(part := l_partkey, mode := l_shipmode) AS item, "
    "[l_returnflag, l_linestatus] AS flags, map(['tax', 'off'], [l_tax, l_discount]) AS rates, "
    "[struct_pack(day := l_shipdate, note := l_comment)] AS events"
)
NEW_PART = "part + 1 AS part"
BY_DAY = Table("by-day", LINEITEM, partition="l_shipdate")
SUMMARY = Select(
    "SELECT l_returnflag, l_linestatus, sum(l_quantity) AS quantity, "
    "sum(l_extendedprice * (1 - l_discount)) AS revenue, count(*) AS items FROM t "
    "WHERE l_shipdate <= DATE '1998-09-02' GROUP BY l_returnflag, l_linestatus"
)
JOIN = Select(
    "SELECT a.l_shipmode, count(*) AS pairs FROM t a JOIN t b ON a.l_orderkey = b.l_orderkey "
    "WHERE b.l_quantity < 5 AND a.l_comment LIKE '%ironic%' GROUP BY a.l_shipmode"
)
READER = ("datafusion",)
WIDE = [
    shaped("string-keys", "string keys", f"'item-' || n AS id, {FACTS}", NEW_PART, 2),
    shaped("uuid-keys", "UUID keys", f"md5(n::TEXT)::UUID::TEXT AS id, {FACTS}", NEW_PART, 2),
    shaped("wide-table", "300 columns", f"n AS id, {MANY_COLUMNS}", "c0 + 1 AS c0", 20),
    shaped("nested", "nested columns", NESTED, "list_append(flags, 'X') AS flags", 2),
    Line(
        "every-column",
        "Upsert 1%, every column changed",
        PLAIN,
        [upsert("every-column", 0.01, changes=EVERY_CHANGE)],
    ),
    Line("small-files", "Upsert 1%, 2,500 small files", BY_DAY, [SCATTERED]),
    Line("append-json", "Append 10% from JSON", PLAIN, [tenth("json")]),
    replace(UPSERT, name="s3", title="Upsert 1%, S3 on loopback", goal=1, on_s3=True),
    replace(UPSERT, name="library", title="Upsert 1%, `TableWriter`", goal=1, through_library=True),
    Line("select", "SELECT, filter and group", PLAIN, [SUMMARY], peers=READER),
    Line("select-join", "SELECT, self-join", PLAIN, [JOIN], peers=READER),
    Line("export", "Export to CSV", PLAIN, [Select("SELECT * FROM t")], peers=READER),
]

RULES: dict[str, object] = {
    "primary_key": KEY,
    "checks": [
        {"name": "some_quantity", "expr": "l_quantity > 0"},
        {"name": "fair_discount", "expr": "l_discount BETWEEN 0 AND 0.5"},
        {"name": "shipped_first", "expr": "l_shipdate <= l_receiptdate"},
    ],
}


def with_rules(line: Line, goal: float) -> Line:
    name, title = f"rules-{line.name}", f"{line.title}: with a key and three checks, and without"
    return replace(line, name=name, title=title, goal=goal, peers=(), baseline=line, rules=RULES)


def ageing(turn: int) -> Upsert:
    """An upsert that `SUMMARY` cannot see, so that its answer must stay the same."""
    some = f"FROM {{0}} WHERE hash(l_orderkey, l_linenumber, {turn}) % 1000 = 0"
    late = f"l_linenumber + {10 + 10 * turn} AS l_linenumber, DATE '1999-01-01' AS l_shipdate"
    query = (
        f"SELECT * REPLACE (l_partkey + 1 AS l_partkey, l_comment || '*' AS l_comment) {some} "
        f"UNION ALL SELECT * REPLACE ({late}) {some} AND l_linenumber = 2"
    )
    return Upsert(Input(f"round-{turn}.parquet", query, LINEITEM), KEY)


SCAN = Line("scan", "", PLAIN, [SUMMARY], peers=())
AGEING: list[Step] = [*map(ageing, range(50)), Optimize()]
ONE = Select("SELECT 1 AS one")
COSTS = [
    with_rules(UPSERT, 1.15),
    with_rules(APPEND, 1.3),
    replace(
        SCAN,
        name="aged",
        title="SELECT: after 50 upserts and an OPTIMIZE, and when new",
        goal=1.05,
        baseline=SCAN,
        setup=AGEING,
    ),
    Line("start", "`SELECT 1`", None, [ONE], 0.05, peers=()),
    Line(
        "start-contracts",
        "`SELECT 1` with 1,000 contracts",
        None,
        [ONE],
        0.15,
        peers=(),
        other_contracts=1000,
    ),
]

GROUPS = {"writes": WRITES, "wide": WIDE, "costs": COSTS}
LINES = {line.name: line for group in GROUPS.values() for line in group}
