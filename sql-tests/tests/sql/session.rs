//! What an application sees of a session.

use std::sync::Arc;

use libtest_mimic::Trial;
use paimon_datafusion::Session;
use paimon_datafusion::arrow::array::ArrayRef;
use paimon_datafusion::arrow::compute::kernels::numeric::neg;
use paimon_datafusion::arrow::datatypes::DataType;
use paimon_datafusion::datafusion::error::Result as DataFusionResult;
use paimon_datafusion::datafusion::functions_aggregate::min_max::MaxAccumulator;
use paimon_datafusion::datafusion::logical_expr::{
    ColumnarValue, PartitionEvaluator, Volatility, create_udaf, create_udf, create_udwf,
};
use sql_tests::{Result, Sandbox, rows, trial};

pub fn trials() -> Vec<Trial> {
    vec![
        trial(
            "session/a_registered_function_outlives_set",
            registered_function(),
        ),
        trial(
            "session/aggregate_and_window_functions",
            aggregate_and_window(),
        ),
        trial("session/errors_point_into_the_statement", error_positions()),
        trial("session/read_only_refuses_every_write", read_only()),
    ]
}

async fn registered_function() -> Result {
    let sandbox = Sandbox::empty()?;
    let session = sandbox.session().await?;
    let negate = |arguments: &[ColumnarValue]| Ok(neg(&arguments[0].to_array(1)?)?.into());
    let (types, result) = (vec![DataType::Int64], DataType::Int64);
    session.register_udf(create_udf(
        "flipSign",
        types,
        result,
        Volatility::Immutable,
        Arc::new(negate),
    ))?;
    session
        .sql("SET 'table.local-time-zone' = 'Asia/Tokyo'")
        .await?;
    assert_eq!(rows(&session, "SELECT FLIPSIGN(2) + 1").await?, [["-1"]]);
    Ok(())
}

#[derive(Debug)]
struct Negated;

impl PartitionEvaluator for Negated {
    fn evaluate_all(&mut self, values: &[ArrayRef], _: usize) -> DataFusionResult<ArrayRef> {
        Ok(neg(&values[0])?)
    }
}

async fn aggregate_and_window() -> Result {
    let sandbox = Sandbox::empty()?;
    let session = sandbox.session().await?;
    session.register_udaf(create_udaf(
        "topOf",
        vec![DataType::Int64],
        Arc::new(DataType::Int64),
        Volatility::Immutable,
        Arc::new(|_| Ok(Box::new(MaxAccumulator::try_new(&DataType::Int64)?))),
        Arc::new(vec![DataType::Int64]),
    ))?;
    session.register_udwf(create_udwf(
        "flipAll",
        DataType::Int64,
        Arc::new(DataType::Int64),
        Volatility::Immutable,
        Arc::new(|| Ok(Box::new(Negated))),
    ))?;
    let table = "CREATE TABLE t AS SELECT * FROM (VALUES (1), (2), (3)) AS v (n)";
    session.sql(table).await?;
    let grouped = "SELECT TOPOF(n) FROM t GROUP BY MOD(n, 2) ORDER BY topOf(n)";
    assert_eq!(rows(&session, grouped).await?, [["2"], ["3"]]);
    let windowed = "SELECT topof(n) OVER (ORDER BY n), FLIPALL(n) OVER () FROM t ORDER BY n";
    let expected = [["1", "-1"], ["2", "-2"], ["3", "-3"]];
    assert_eq!(rows(&session, windowed).await?, expected);
    Ok(())
}

async fn error_positions() -> Result {
    let sandbox = Sandbox::empty()?;
    let session = sandbox.session().await?;
    session.sql("CREATE TABLE t (n INT)").await?;
    session.sql("CREATE VIEW v AS\n\nSELECT n FROM t").await?;
    session.sql("ALTER TABLE t RENAME n TO m").await?;
    for (sql, position) in [
        ("SELECT m,\n  1 + wrong FROM t", (2, 7)),
        (
            "SELECT 1 FROM t WHERE EXISTS (SELECT 1 FROM missing)",
            (1, 45),
        ),
        ("SELECT 1 FROM v", (1, 15)),
        ("SELECT 1 +", (1, 11)),
    ] {
        let error = session.sql(sql).await.err().ok_or(sql)?;
        assert_eq!(error.position(), Some(position), "{error}");
    }
    Ok(())
}

async fn read_only() -> Result {
    let sandbox = Sandbox::empty()?;
    sandbox
        .session()
        .await?
        .sql("CREATE TABLE t AS SELECT 1 AS n")
        .await?;
    let folder = sandbox.folder().display();
    let session = Session::builder(format!("{folder}/warehouse"))
        .read_only(true)
        .open()
        .await?;
    for sql in [
        "INSERT INTO t VALUES (2)",
        "EXPLAIN ANALYZE DELETE FROM t",
        "CREATE VIEW v AS SELECT 1",
        "DROP TABLE t",
        "CALL sys.create_tag('default.t', 'tag')",
        &format!("COPY t TO '{folder}/t.csv'"),
    ] {
        let error = session.sql(sql).await.err().ok_or(sql)?;
        assert!(error.to_string().contains("read-only"), "{error}");
    }
    session
        .sql("CREATE TEMPORARY VIEW v AS SELECT * FROM t")
        .await?;
    assert_eq!(rows(&session, "SELECT * FROM v").await?, [["1"]]);
    Ok(())
}
