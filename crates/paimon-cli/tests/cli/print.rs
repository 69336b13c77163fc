//! The `print` connector, whose rows go to the process's own output.

use crate::Folder;

fn script(options: &str) -> String {
    format!(
        "CREATE TEMPORARY TABLE shown (n INT, s STRING, ok BOOLEAN, xs ARRAY<INT>, d DECIMAL(4, 2))
         WITH ('connector' = 'print'{options});
         INSERT INTO shown VALUES (1, 'a b', TRUE, ARRAY[1, NULL], 2.5), (NULL, '', NULL, NULL, NULL)"
    )
}

const ROWS: &str = "+I[1, a b, true, [1, null], 2.50]\n+I[null, , null, null, null]\n";

#[test]
fn rows_go_to_standard_output() {
    assert_eq!(Folder::new().print("csv", &script("")), ROWS);
}

#[test]
fn values_are_spelled_as_java_spells_them() {
    let sql = "CREATE TEMPORARY TABLE shown WITH ('connector' = 'print') AS SELECT
        TIMESTAMP '2024-02-29 13:45:00', TIMESTAMP '2024-02-29 13:45:07.25', TIME '06:00:00',
        TO_TIMESTAMP_LTZ(60, 0), x'01ff', ROW(1, MAP['k', FALSE])";
    assert_eq!(
        Folder::new().print("csv", sql),
        "+I[2024-02-29T13:45, 2024-02-29T13:45:07.250, 06:00, 1970-01-01T00:01:00Z, [1, -1], +I[1, {k=false}]]\n"
    );
}

#[test]
fn options_choose_standard_error_and_a_prefix() {
    let sql = script(", 'standard-error' = 'true', 'print-identifier' = 'mine'");
    let ended = Folder::new().run(&["--format", "csv", "-c", &sql]);
    assert_eq!((ended.status, ended.stdout.as_str()), (0, ""));
    let expected = ROWS.replace("+I", "mine> +I");
    assert!(ended.stderr.contains(&expected), "{ended:?}");
}

#[test]
fn rows_stay_out_of_the_protocol_of_slt_engine() {
    let requests = script("").replace('\n', "");
    let requests = requests
        .split(';')
        .map(|sql| format!(r#"{{"sql":"{sql}"}}"#));
    let ended = Folder::new().run_with_input(&["slt-engine"], &requests.collect::<String>());
    assert_eq!(ended.stdout, "{\"result\":[]}\n".repeat(2));
    assert_eq!(ended.stderr, ROWS);
}
