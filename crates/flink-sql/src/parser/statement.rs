//! Tells statements apart by their first words, and reads those about the session.

use sqlparser::tokenizer::Token;

use super::Reader;
use super::words::{Parsed, Words, error_at};
use crate::ast::{Explain, Insert, Statement};

const QUERY_STARTS: &[&str] = &["SELECT", "WITH", "VALUES", "TABLE", "FROM"];

const STATEMENT_STARTS: &[&str] = &[
    "INSERT",
    "UPDATE",
    "DELETE",
    "MERGE",
    "TRUNCATE",
    "CREATE",
    "REPLACE",
    "ALTER",
    "DROP",
    "SHOW",
    "DESCRIBE",
    "DESC",
    "USE",
    "SET",
    "RESET",
    "CALL",
    "ANALYZE",
    "EXPLAIN",
    "EXECUTE",
    "STATEMENT SET",
    "BEGIN STATEMENT SET",
    "END",
    "COPY",
    "MSCK",
    "ADD JAR",
    "REMOVE JAR",
];

const NO_JAVA: &str =
    "Java and Python functions cannot run here; register a Rust function through the library";
const NO_MODULES: &str = "only the built-in functions exist";
const NO_JOBS: &str = "statements run at once, and not as jobs";
const NO_TRANSACTIONS: &str = "each statement commits by itself";
const NO_REFRESH: &str = "use CREATE TABLE AS, and INSERT OVERWRITE to refresh it";

/// Flink's statements that have no meaning here, and why.
const REFUSED: &[(&str, &str)] = &[
    ("CREATE FUNCTION", NO_JAVA),
    ("CREATE TEMPORARY FUNCTION", NO_JAVA),
    ("CREATE TEMPORARY SYSTEM FUNCTION", NO_JAVA),
    ("ALTER FUNCTION", NO_JAVA),
    ("DROP FUNCTION", NO_JAVA),
    ("DROP TEMPORARY FUNCTION", NO_JAVA),
    ("DROP TEMPORARY SYSTEM FUNCTION", NO_JAVA),
    ("LOAD MODULE", NO_MODULES),
    ("UNLOAD MODULE", NO_MODULES),
    ("USE MODULES", NO_MODULES),
    ("SHOW MODULES", NO_MODULES),
    ("SHOW FULL MODULES", NO_MODULES),
    ("SHOW JOBS", NO_JOBS),
    ("STOP JOB", NO_JOBS),
    ("COMPILE PLAN", NO_JOBS),
    ("COMPILE AND EXECUTE PLAN", NO_JOBS),
    ("EXECUTE PLAN", NO_JOBS),
    ("CREATE MATERIALIZED TABLE", NO_REFRESH),
    ("ALTER MATERIALIZED TABLE", NO_REFRESH),
    ("DROP MATERIALIZED TABLE", NO_REFRESH),
    ("BEGIN TRANSACTION", NO_TRANSACTIONS),
    ("START TRANSACTION", NO_TRANSACTIONS),
    ("COMMIT", NO_TRANSACTIONS),
    ("ROLLBACK", NO_TRANSACTIONS),
];

/// What Flink's EXPLAIN can add to a plan. Any of them selects the verbose plan.
const EXPLAIN_DETAILS: &[&str] = &[
    "VERBOSE",
    "ESTIMATED_COST",
    "CHANGELOG_MODE",
    "JSON_EXECUTION_PLAN",
    "PLAN_ADVICE",
];

impl Reader<'_> {
    pub(super) fn statement(&mut self) -> Parsed<Statement> {
        if let Some((phrase, reason)) = REFUSED.iter().find(|(phrase, _)| self.parser.at(phrase)) {
            return error_at(
                self.parser.location(),
                format!("{phrase} is not supported: {reason}"),
            );
        }
        if self.at_query() {
            return self.query().map(Statement::Query);
        }
        let Some(start) = self.parser.eat_any(STATEMENT_STARTS) else {
            return self.unknown_statement();
        };
        Ok(match start {
            "INSERT" => Statement::Insert(Box::new(self.insert()?)),
            "UPDATE" => Statement::Update(Box::new(self.update()?)),
            "DELETE" => Statement::Delete(Box::new(self.delete()?)),
            "MERGE" => Statement::Merge(Box::new(self.merge()?)),
            "TRUNCATE" => Statement::Truncate(Box::new(self.truncate()?)),
            "CREATE" => self.create()?,
            "REPLACE" => self.replace_table()?,
            "ALTER" => self.alter()?,
            "DROP" => self.drop()?,
            "SHOW" => Statement::Show(self.show()?),
            "DESCRIBE" | "DESC" => Statement::Show(self.describe()?),
            "USE" if self.parser.eat("CATALOG") => Statement::UseCatalog(self.parser.identifier()?),
            "USE" => Statement::UseDatabase(self.parser.name()?),
            "SET" => Statement::Set((!self.at_end()).then(|| self.setting()).transpose()?),
            "RESET" => Statement::Reset(
                (!self.at_end())
                    .then(|| self.setting_text(false))
                    .transpose()?,
            ),
            "CALL" => Statement::Call(self.call()?),
            "ANALYZE" => Statement::Analyze(self.analyze()?),
            "EXPLAIN" => Statement::Explain(self.explain()?),
            "EXECUTE" if !self.parser.at("EXECUTE") && !self.parser.at("EXPLAIN") => {
                self.statement()?
            }
            "STATEMENT SET" => Statement::StatementSet(self.statement_set()?),
            "BEGIN STATEMENT SET" => Statement::BeginStatementSet,
            "END" => Statement::EndStatementSet,
            "COPY" => Statement::Copy(Box::new(self.copy()?)),
            "MSCK" => self.repair_table()?,
            "ADD JAR" => Statement::AddJar(self.setting_text(false)?),
            "REMOVE JAR" => Statement::RemoveJar(self.setting_text(false)?),
            _ => return self.parser.missing("a query, INSERT or STATEMENT SET"),
        })
    }

    pub(super) fn at_query(&self) -> bool {
        self.parser.at_token(&Token::LParen) || QUERY_STARTS.iter().any(|word| self.parser.at(word))
    }

    fn unknown_statement<T>(&self) -> Parsed<T> {
        let found = self.parser.peek_token_ref().to_string();
        let upper = found.to_ascii_uppercase();
        let mut starts = QUERY_STARTS.iter().chain(STATEMENT_STARTS);
        match starts
            .find(|start| start.len() > 3 && strsim::damerau_levenshtein(start, &upper) == 1)
        {
            Some(near) => error_at(
                self.parser.location(),
                format!("expected a statement, found {found}; did you mean {near}?"),
            ),
            None => self.parser.missing("a statement"),
        }
    }

    fn setting(&mut self) -> Parsed<(String, String)> {
        let key = self.setting_text(true)?;
        self.parser.expect_token(&Token::Eq)?;
        Ok((key, self.setting_text(false)?))
    }

    /// A string, or unquoted text as in Hive's `SET a.b = c`.
    fn setting_text(&mut self, stop_at_equals: bool) -> Parsed<String> {
        let quoted = self.parser.string();
        let at_end = |reader: &Self| {
            reader.at_end() || (stop_at_equals && reader.parser.at_token(&Token::Eq))
        };
        if quoted.is_ok() || at_end(self) {
            return quoted;
        }
        let start = self.parser.location();
        while !at_end(self) {
            self.parser.advance_token();
        }
        Ok(self
            .text(start, self.parser.get_current_token().span.end)
            .to_owned())
    }

    fn explain(&mut self) -> Parsed<Explain> {
        let analyze = self.parser.eat("ANALYZE");
        let mut verbose = false;
        while self.parser.eat_any(EXPLAIN_DETAILS).is_some() {
            verbose = true;
            let _ = self.parser.consume_token(&Token::Comma);
        }
        self.parser.eat("PLAN FOR");
        if self.parser.at("EXPLAIN") {
            return self.parser.missing("a statement to explain");
        }
        let statement = Box::new(self.statement()?);
        Ok(Explain {
            analyze,
            verbose,
            statement,
        })
    }

    fn statement_set(&mut self) -> Parsed<Vec<Insert>> {
        self.parser.require("BEGIN")?;
        self.parser.require("INSERT")?;
        let mut inserts = Vec::new();
        loop {
            inserts.push(self.insert()?);
            self.parser.expect_token(&Token::SemiColon)?;
            if self.parser.require_any(&["INSERT", "END"])? == "END" {
                return Ok(inserts);
            }
        }
    }
}
