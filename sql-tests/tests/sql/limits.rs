//! Statements at the limits of size and depth, on threads with Tokio's default stack.

use libtest_mimic::Trial;
use paimon_datafusion::Session;
use sql_tests::{Result, Sandbox, rows};

pub fn trials() -> Vec<Trial> {
    vec![
        on_small_stacks("limits/long_lists", long_lists),
        on_small_stacks("limits/deep_expressions", deep_expressions),
        on_small_stacks("limits/deep_plans", deep_plans),
        on_small_stacks("limits/depths_around_the_change_of_threads", middling),
        on_small_stacks("limits/deep_types", deep_types),
        on_small_stacks("limits/beyond", beyond),
    ]
}

/// The session has a table `t` whose one row has 1 in `n`.
fn on_small_stacks<F>(name: &str, test: fn(Session) -> F) -> Trial
where
    F: Future<Output = Result> + Send + 'static,
{
    Trial::test(name, move || {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.thread_stack_size(2 << 20).enable_all().build()?;
        runtime.block_on(runtime.spawn(async move {
            let sandbox = Sandbox::empty()?;
            let session = sandbox.session().await?;
            session.sql("CREATE TABLE t AS SELECT 1 AS n").await?;
            test(session).await
        }))?
    })
}

fn list(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

fn nested(depth: usize, open: &str, inner: &str, close: &str) -> String {
    format!("{}{inner}{}", open.repeat(depth), close.repeat(depth))
}

/// `WITH` queries `q1` to `q{count}`, in each of which `previous` is the one before.
fn chained(count: usize, query: &str) -> String {
    let step = |i: usize| {
        format!(
            "q{} AS ({})",
            i + 1,
            query.replace("previous", &format!("q{i}"))
        )
    };
    let steps = list(count, ", ", step);
    format!("WITH q0 AS (TABLE t), {steps} SELECT n FROM q{count}")
}

async fn expect(session: &Session, sql: &str, value: impl ToString) -> Result {
    assert_eq!(rows(session, sql).await?, [[value.to_string()]]);
    Ok(())
}

async fn long_lists(session: Session) -> Result {
    session.sql("CREATE TABLE u (n INT, s STRING)").await?;
    let values = list(100_000, ", ", |n| format!("({n}, 's{n}')"));
    session
        .sql(&format!("INSERT INTO u VALUES {values}"))
        .await?;
    let wanted = list(10_000, ", ", |n| (n * 3).to_string());
    let count = format!("SELECT COUNT(*) FROM u WHERE n IN ({wanted})");
    expect(&session, &count, 10_000).await
}

fn expressions(operators: usize, terms: usize, levels: usize) -> Vec<(String, String)> {
    let selected = |expr: String| format!("SELECT {expr} FROM t");
    let filtered = |condition: String| format!("SELECT n FROM t WHERE {condition}");
    let sum = list(operators, " + ", |_| "n".into());
    let text = list(operators, " || ", |_| "CAST(n AS STRING)".into());
    let cases = nested(levels, "CASE WHEN n > 0 THEN ", "n", " END");
    vec![
        (selected(sum), operators.to_string()),
        (selected(text), "1".repeat(operators)),
        (selected(nested(levels, "ABS(", "n", ")")), "1".into()),
        (selected(cases), "1".into()),
        (
            filtered(list(terms, " OR ", |i| format!("n = {i}"))),
            "1".into(),
        ),
        (
            filtered(list(terms, " AND ", |i| format!("n + {i} > 0"))),
            "1".into(),
        ),
    ]
}

async fn deep_expressions(session: Session) -> Result {
    for (sql, value) in expressions(500, 2_000, 64) {
        expect(&session, &sql, value).await?;
    }
    let sum = list(500, " + ", |_| "n".into());
    session.sql(&format!("UPDATE t SET n = {sum}")).await?;
    expect(&session, "TABLE t", 500).await?;
    // A frame is also cloned, built on and dropped without being run.
    let frame = session.sql(&format!("SELECT {sum} FROM t")).await?;
    drop(frame.clone().limit(0, Some(1))?.into_optimized_plan()?);
    Ok(())
}

fn plans(relations: usize, levels: usize) -> Vec<String> {
    let joins = list(relations, " ", |i| {
        format!("JOIN t t{} ON t{}.n = t{i}.n", i + 1, i + 1)
    });
    vec![
        format!("SELECT t0.n FROM t t0 {joins}"),
        list(relations, " UNION ", |_| "TABLE t".into()),
        list(relations, " INTERSECT ", |_| "TABLE t".into()),
        nested(levels, "SELECT MAX(n) AS n FROM (", "TABLE t", ")"),
        nested(
            levels.min(8),
            "SELECT n FROM t WHERE n IN (",
            "TABLE t",
            ")",
        ),
        chained(relations, "SELECT SUM(n) OVER () * 1 AS n FROM previous"),
    ]
}

async fn deep_plans(session: Session) -> Result {
    for sql in plans(100, 64) {
        expect(&session, &sql, 1).await?;
    }
    let union = list(500, " UNION ALL ", |_| "TABLE t".into());
    expect(&session, &format!("SELECT COUNT(*) FROM ({union})"), 500).await?;
    // Each view adds to the depth of the expression that the optimizer makes of them all.
    session.sql("CREATE TEMPORARY VIEW v0 AS TABLE t").await?;
    for depth in 1..100 {
        let query = format!("SELECT n + 1 + 1 + 1 + 1 AS n FROM v{}", depth - 1);
        session
            .sql(&format!("CREATE TEMPORARY VIEW v{depth} AS {query}"))
            .await?;
    }
    expect(&session, "TABLE v98", 393).await?;
    refused(&session, "TABLE v99", "nested more than").await
}

/// The deepest plans that run on the application's own threads are among these.
async fn middling(session: Session) -> Result {
    for size in [4, 6, 8, 11, 15, 22, 44] {
        for (sql, value) in expressions(size, size, size) {
            expect(&session, &sql, value).await?;
        }
        for sql in plans(size, size).iter().filter(|_| size < 44) {
            expect(&session, sql, 1).await?;
        }
    }
    Ok(())
}

async fn deep_types(session: Session) -> Result {
    const LEVELS: usize = 30;
    let value = nested(LEVELS, "ARRAY[", "n", "]");
    for format in ["parquet", "orc", "avro"] {
        let table = format!("deep_{format}");
        let options = format!("WITH ('file.format' = '{format}')");
        session
            .sql(&format!(
                "CREATE TABLE {table} {options} AS SELECT {value} AS a FROM t"
            ))
            .await?;
        expect(
            &session,
            &format!("TABLE {table}"),
            nested(LEVELS, "[", "1", "]"),
        )
        .await?;
    }
    Ok(())
}

async fn refused(session: &Session, sql: &str, reason: &str) -> Result {
    let error = session.sql(sql).await.err().ok_or(reason)?;
    assert!(error.to_string().contains(reason), "{error}");
    Ok(())
}

async fn beyond(session: Session) -> Result {
    let terms = list(2_000, " OR ", |_| "n IS NULL".into());
    let filter = format!("SELECT n FROM previous WHERE {terms}");
    let doubling = "TABLE previous UNION ALL TABLE previous";
    let tables = list(501, ", ", |i| format!("t t{i}"));
    for (sql, reason) in [
        (chained(13, &filter), "on top of one another"),
        (chained(40, doubling), "spelled out"),
        (
            format!("CREATE TABLE u (r {})", nested(41, "ROW<a ", "INT", ">")),
            "at most 40 ROWs",
        ),
        (
            nested(17, "SELECT (", "TABLE t", ")"),
            "nested more than 16",
        ),
        (format!("SELECT 1 FROM {tables}"), "more than 500 tables"),
    ] {
        refused(&session, &sql, reason).await?;
    }
    Ok(())
}
