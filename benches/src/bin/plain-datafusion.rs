//! DataFusion as it comes, behind the protocol of `paimon-sql slt-engine`.
//!
//! It has the version, the build profile and the allocator of `paimon-sql`.

use paimon_datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use paimon_datafusion::datafusion::error::Result;
use paimon_datafusion::datafusion::prelude::{SessionConfig, SessionContext};
use serde_json::{Value, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> std::io::Result<()> {
    // Unless `0.06` is a decimal, TPC-H's query 6 is wrong.
    let config =
        SessionConfig::new().set_bool("datafusion.sql_parser.parse_float_as_decimal", true);
    let context = SessionContext::new_with_config(config);
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        match rows(&context, request["sql"].as_str().unwrap_or_default()).await {
            Ok(rows) => println!("{}", json!({ "result": rows })),
            Err(error) => println!("{}", json!({ "err": error.to_string() })),
        }
    }
    Ok(())
}

async fn rows(context: &SessionContext, sql: &str) -> Result<Vec<Vec<String>>> {
    let options = FormatOptions::new().with_null("NULL");
    let mut rows = Vec::new();
    for batch in context.sql(sql).await?.collect().await? {
        let columns = batch.columns().iter();
        let columns = columns.map(|column| ArrayFormatter::try_new(column, &options));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        for row in 0..batch.num_rows() {
            let values = columns.iter().map(|column| column.value(row).to_string());
            rows.push(values.collect());
        }
    }
    Ok(rows)
}
