//! What each statement was told, and the rows that may follow from that.
//!
//! Statement `n` adds `4^n` to two keys. So a key's total says how often each statement took effect
//! on it: once if it was acknowledged, never if it failed, and on both keys or none otherwise.

use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Acknowledged,
    Failed,
    /// It is still running, was killed, or was told that its outcome is unknown.
    Unknown,
    /// It was acknowledged, and a rollback that began later has ended.
    Undone,
}

#[derive(Clone, Debug)]
struct Statement {
    keys: [i64; 2],
    outcome: Outcome,
    may_be_undone: bool,
}

#[derive(Debug, Default)]
pub struct Ledger {
    statements: Vec<Statement>,
    is_rolling_back: bool,
}

/// Keys with their values.
pub type Rows = Vec<(i64, i64)>;

pub fn amount(statement: usize) -> i64 {
    1 << (2 * statement)
}

fn times(rows: &Rows, statement: usize, keys: [i64; 2]) -> [i64; 2] {
    keys.map(|key| {
        let total: i64 = rows
            .iter()
            .filter(|row| row.0 == key)
            .map(|row| row.1)
            .sum();
        (total >> (2 * statement)) & 3
    })
}

impl Ledger {
    /// Gives the statement's number.
    pub fn begin(&mut self, keys: [i64; 2]) -> usize {
        self.statements.push(Statement {
            keys,
            outcome: Outcome::Unknown,
            may_be_undone: self.is_rolling_back,
        });
        self.statements.len() - 1
    }

    pub fn end(&mut self, statement: usize, outcome: Outcome) {
        self.statements[statement].outcome = outcome;
    }

    pub fn outcomes(&self) -> Vec<Outcome> {
        self.statements.iter().map(|it| it.outcome).collect()
    }

    /// Gives the statements that must be gone once the rollback to `target` has succeeded.
    pub fn begin_rollback(&mut self, target: &Rows) -> Vec<usize> {
        self.is_rolling_back = true;
        let mut doomed = Vec::new();
        for (number, statement) in self.statements.iter_mut().enumerate() {
            if times(target, number, statement.keys) == [0, 0] {
                statement.may_be_undone = true;
                doomed.extend((statement.outcome == Outcome::Acknowledged).then_some(number));
            }
        }
        doomed
    }

    pub fn end_rollback(&mut self, undone: Vec<usize>) {
        self.is_rolling_back = false;
        for statement in undone {
            self.end(statement, Outcome::Undone);
        }
    }

    /// Checks the rows of a query that began when the outcomes were `known`.
    pub fn check(&self, known: &[Outcome], rows: &Rows, is_keyed: bool) -> Result<(), String> {
        if is_keyed && BTreeMap::from_iter(rows.clone()).len() < rows.len() {
            return Err(format!("a key is doubled in {rows:?}"));
        }
        for (number, statement) in self.statements.iter().enumerate() {
            let outcome = match (statement.outcome, known.get(number)) {
                (Outcome::Failed, _) => Outcome::Failed,
                (_, Some(Outcome::Acknowledged)) if statement.may_be_undone => Outcome::Unknown,
                (_, known) => known.copied().unwrap_or(Outcome::Unknown),
            };
            match (outcome, times(rows, number, statement.keys)) {
                (Outcome::Acknowledged | Outcome::Unknown, [1, 1]) => {}
                (Outcome::Failed | Outcome::Undone | Outcome::Unknown, [0, 0]) => {}
                (_, times) => {
                    return Err(format!(
                        "statement {number}, {outcome:?}, took effect {times:?} times"
                    ));
                }
            }
        }
        Ok(())
    }
}
