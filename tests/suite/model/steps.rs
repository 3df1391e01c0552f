//! Random statements, each with what it must do to the model's rows.

use itertools::Itertools;
use rand::prelude::*;
use writ::Code;

use super::values::*;

/// What a table is made with.
#[derive(Debug, Clone, Copy)]
pub struct Traits {
    pub partitioned: bool,
    pub keyed: bool,
    pub feed: bool,
    pub mapped: bool,
}

/// The contract has the check `n IS NULL OR n < CHECKED_BELOW`, which repeated updates can fail.
pub const CHECKED_BELOW: i64 = 100;

#[derive(Default)]
pub struct Step {
    pub sql: String,
    pub rows: Vec<Row>,
    /// Inserted, updated and deleted.
    pub counts: [u64; 3],
    /// If there are any, the statement must fail with one of them.
    pub errors: Vec<Code>,
}

impl Step {
    pub fn random(random: &mut StdRng, table: &[Row], traits: Traits) -> Self {
        let source = source(random, table, traits);
        let mut step = match random.random_range(0..20) {
            0..5 => Self::replacing("INSERT INTO t", table, &source, |_| false),
            5 => Self::overwrite(random, table, &source),
            6 | 7 if traits.partitioned => Self::partitions(random, table, source),
            8 => {
                let condition = Condition::random(random);
                let inside = source.into_iter().filter(|row| condition.holds(row)).collect_vec();
                let head = format!("INSERT INTO t REPLACE WHERE {}", condition.sql(""));
                Self::replacing(&head, table, &inside, |row| condition.holds(row))
            }
            9 | 10 => {
                let condition = Condition::random(random);
                let sql = format!("DELETE FROM t WHERE {}", condition.sql(""));
                Self { sql, ..Self::replacing("", table, &[], |row| condition.holds(row)) }
            }
            11..14 => Self::update(random, table),
            14 | 15 => Self::upsert(random, table),
            _ => Self::merge(random, table),
        };
        if traits.keyed && !step.rows.iter().map(|row| &row[ID]).all_unique() {
            step.errors.push(Code::Key);
        }
        if step.rows.iter().any(|row| row[N] >= Value::Int(CHECKED_BELOW)) {
            step.errors.push(Code::Check);
        }
        step
    }

    fn replacing(head: &str, table: &[Row], source: &[Row], goes: impl Fn(&Row) -> bool) -> Self {
        let kept = table.iter().filter(|row| !goes(row)).cloned().collect_vec();
        Self {
            sql: format!("{head} {}", query(source)),
            counts: [source.len() as u64, 0, (table.len() - kept.len()) as u64],
            rows: [&kept, source].concat(),
            errors: Vec::new(),
        }
    }

    fn overwrite(random: &mut StdRng, table: &[Row], source: &[Row]) -> Self {
        match random.random_range(0..5) {
            0 => {
                Self { sql: "TRUNCATE TABLE t".into(), ..Self::replacing("", table, &[], |_| true) }
            }
            1 | 2 => Self::replacing("CREATE OR REPLACE TABLE t AS", table, source, |_| true),
            _ => Self::replacing("INSERT OVERWRITE t", table, source, |_| true),
        }
    }

    fn partitions(random: &mut StdRng, table: &[Row], mut source: Vec<Row>) -> Self {
        if random.random_bool(0.5) {
            source.truncate(3);
            let head = "INSERT OVERWRITE t PARTITION (p) BY NAME";
            return Self::replacing(head, table, &source, |old| {
                source.iter().any(|new| new[P] == old[P])
            });
        }
        let value = Value::random(random, P);
        source.iter_mut().for_each(|row| row[P] = value.clone());
        let sql = format!(
            "INSERT OVERWRITE t PARTITION (p = {}) SELECT * EXCEPT (p) FROM ({})",
            value.sql(),
            query(&source)
        );
        Self { sql, ..Self::replacing("", table, &source, |row| row[P] == value) }
    }

    fn update(random: &mut StdRng, table: &[Row]) -> Self {
        let (condition, sets) = (Condition::random(random), Assignment::random_list(random, false));
        let sql = format!(
            "UPDATE t SET {} WHERE {}",
            sets.iter().map(Assignment::sql).join(", "),
            condition.sql("")
        );
        let mut step = Self { sql, rows: table.to_vec(), ..Self::default() };
        for row in step.rows.iter_mut().filter(|row| condition.holds(row)) {
            sets.iter().for_each(|set| set.apply(row, None));
            step.counts[1] += 1;
        }
        step
    }

    fn upsert(random: &mut StdRng, table: &[Row]) -> Self {
        let source = (0..random.random_range(0..12)).map(|_| random_row(random)).collect_vec();
        let sets = (1..COLUMNS.len()).map(Assignment::FromSource).collect();
        let merge = Merge {
            on: None,
            matched: vec![(None, Some(sets))],
            insert: Some(None),
            by_source: None,
        };
        let mut step = merge.apply(table, &source);
        if !source.iter().map(|row| &row[ID]).all_unique() {
            step.errors.push(Code::Key);
        }
        Self { sql: format!("UPSERT INTO t KEY (id) {}", query(&source)), ..step }
    }

    fn merge(random: &mut StdRng, table: &[Row]) -> Self {
        let source = (0..random.random_range(0..25)).map(|_| random_row(random)).collect_vec();
        let repeats = random.random_bool(0.2);
        let source = if repeats {
            source
        } else {
            source.into_iter().unique_by(|row| row[ID].clone()).collect()
        };
        let merge = Merge::random(random);
        Self { sql: merge.sql(&source), ..merge.apply(table, &source) }
    }
}

/// Rows to insert. On a table with a key, most such statements should succeed.
fn source(random: &mut StdRng, table: &[Row], traits: Traits) -> Vec<Row> {
    let rows = (0..random.random_range(0..30)).map(|_| random_row(random)).collect_vec();
    if !traits.keyed || random.random_bool(0.2) {
        return rows;
    }
    let new = rows.into_iter().filter(|new| table.iter().all(|old| old[ID] != new[ID]));
    new.unique_by(|row| row[ID].clone()).collect()
}

/// A condition, and assignments or else a deletion.
type Clause = (Option<Condition>, Option<Vec<Assignment>>);

struct Merge {
    /// A condition on the target, after the equality of ids.
    on: Option<Condition>,
    /// Their conditions are on the source.
    matched: Vec<Clause>,
    insert: Option<Option<Condition>>,
    by_source: Option<Clause>,
}

impl Merge {
    fn random(random: &mut StdRng) -> Self {
        let maybe = |random: &mut StdRng, chance| {
            random.random_bool(chance).then(|| Condition::random(random))
        };
        let effect = |random: &mut StdRng, has_source| {
            random.random_bool(0.7).then(|| Assignment::random_list(random, has_source))
        };
        let clauses = random.random_range(0..3);
        let matched = (1..=clauses)
            .map(|nth| (maybe(random, if nth < clauses { 1.0 } else { 0.4 }), effect(random, true)))
            .collect();
        let by_source =
            random.random_bool(0.25).then(|| (maybe(random, 0.9), effect(random, false)));
        let inserts = random.random_bool(0.7) || clauses == 0 && by_source.is_none();
        Self {
            on: maybe(random, 0.2),
            matched,
            insert: inserts.then(|| maybe(random, 0.3)),
            by_source,
        }
    }

    fn sql(&self, source: &[Row]) -> String {
        let and = |condition: &Option<Condition>, table| {
            condition
                .as_ref()
                .map_or(String::new(), |condition| format!(" AND {}", condition.sql(table)))
        };
        let clause = |when, (condition, sets): &Clause, table| {
            let effect = sets.as_ref().map_or("DELETE".into(), |sets| {
                format!("UPDATE SET {}", sets.iter().map(Assignment::sql).join(", "))
            });
            format!(" WHEN {when}{} THEN {effect}", and(condition, table))
        };
        let mut sql = format!(
            "MERGE INTO t USING ({}) src ON t.id = src.id{}",
            query(source),
            and(&self.on, "t.")
        );
        sql.extend(self.matched.iter().map(|matched| clause("MATCHED", matched, "src.")));
        sql.extend(
            self.insert
                .iter()
                .map(|insert| format!(" WHEN NOT MATCHED{} THEN INSERT *", and(insert, "src."))),
        );
        sql.extend(self.by_source.iter().map(|sweep| clause("NOT MATCHED BY SOURCE", sweep, "t.")));
        sql
    }

    fn apply(&self, table: &[Row], source: &[Row]) -> Step {
        let passes = |condition: &Option<Condition>, row: &Row| {
            condition.as_ref().is_none_or(|test| test.holds(row))
        };
        let joins = |old: &Row, new: &Row| old[ID] == new[ID] && passes(&self.on, old);
        let mut step = Step::default();
        for old in table {
            let partners = source.iter().filter(|new| joins(old, new)).collect_vec();
            let taken = partners.iter().filter_map(|&new| {
                let (_, sets) =
                    self.matched.iter().find(|(condition, _)| passes(condition, new))?;
                Some((sets, Some(new)))
            });
            let sweep = self
                .by_source
                .iter()
                .filter(|(condition, _)| partners.is_empty() && passes(condition, old));
            let taken = taken.chain(sweep.map(|(_, sets)| (sets, None))).collect_vec();
            match taken[..] {
                [] => step.rows.push(old.clone()),
                [(Some(sets), new)] => {
                    let mut row = old.clone();
                    sets.iter().for_each(|set| set.apply(&mut row, new));
                    step.rows.push(row);
                    step.counts[1] += 1;
                }
                _ if taken.iter().all(|(sets, _)| sets.is_none()) => step.counts[2] += 1,
                _ => step.errors.push(Code::MultipleMatches),
            }
        }
        for new in source.iter().filter(|new| !table.iter().any(|old| joins(old, new))) {
            if self.insert.as_ref().is_some_and(|condition| passes(condition, new)) {
                step.rows.push(new.clone());
                step.counts[0] += 1;
            }
        }
        step
    }
}
