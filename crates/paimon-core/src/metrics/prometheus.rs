//! Prometheus's text format, version 0.0.4.

use std::collections::BTreeMap;

use super::{Metric, Value};

const QUANTILES: [f64; 4] = [0.5, 0.75, 0.95, 0.99];

/// Each metric is called `paimon_<group>_<name>`, and labelled with its database and table.
pub fn to_prometheus(metrics: &[Metric]) -> String {
    // The lines of one name must stand together, below its type.
    let mut families = BTreeMap::<String, String>::new();
    for metric in metrics {
        let name = format!("paimon_{}_{}", metric.group, metric.name);
        let (database, table) = (escape(&metric.table.database), escape(&metric.table.table));
        let labels = format!(r#"database="{database}",table="{table}""#);
        let mut add = |family: &str, kind: &str, lines: String| {
            let header = || format!("# TYPE {family} {kind}\n");
            *families.entry(family.into()).or_insert_with(header) += &lines;
        };
        let line = |name: &str, value: f64| format!("{name}{{{labels}}} {value}\n");
        match &metric.value {
            Value::Gauge(value) => add(&name, "gauge", line(&name, *value)),
            Value::Counter(count) => add(&name, "counter", line(&name, *count as f64)),
            Value::Histogram(histogram) => {
                let mut lines = String::new();
                for share in QUANTILES {
                    let value = histogram.quantile(share);
                    lines += &format!("{name}{{{labels},quantile=\"{share}\"}} {value}\n");
                }
                lines += &line(&format!("{name}_sum"), histogram.sum);
                lines += &line(&format!("{name}_count"), histogram.count as f64);
                add(&name, "summary", lines);
                for (suffix, value) in [
                    ("min", histogram.quantile(0.0)),
                    ("max", histogram.quantile(1.0)),
                    ("mean", histogram.mean()),
                    ("stddev", histogram.deviation()),
                ] {
                    let name = format!("{name}_{suffix}");
                    add(&name, "gauge", line(&name, value));
                }
            }
        }
    }
    families.into_values().collect()
}

fn escape(label: &str) -> String {
    let label = label.replace('\\', r"\\");
    label.replace('"', r#"\""#).replace('\n', r"\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TableName;

    #[test]
    fn a_family_stands_together_and_labels_are_escaped() {
        let metric = |table, name, value| Metric {
            table: TableName::new("db", table),
            group: "scan",
            name,
            value,
        };
        let text = to_prometheus(&[
            metric("a", "x", Value::Gauge(1.5)),
            metric("a", "y", Value::Counter(2)),
            metric("b\"\\\n", "x", Value::Gauge(3.0)),
        ]);
        let expected = r#"# TYPE paimon_scan_x gauge
paimon_scan_x{database="db",table="a"} 1.5
paimon_scan_x{database="db",table="b\"\\\n"} 3
# TYPE paimon_scan_y counter
paimon_scan_y{database="db",table="a"} 2
"#;
        assert_eq!(text, expected);
    }
}
