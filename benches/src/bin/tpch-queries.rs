//! Prints the 22 queries for the scale factor given, one a line: `tpchgen`'s templates, with the
//! specification's validation parameters.

use tpchgen::q_and_a::queries::query;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The values of `:1`, `:2` and so on, for each query.
const PARAMETERS: [&str; 22] = [
    "90",
    "15,BRASS,EUROPE",
    "BUILDING,1995-03-15",
    "1993-07-01",
    "ASIA,1994-01-01",
    "1994-01-01,0.06,24",
    "FRANCE,GERMANY",
    "BRAZIL,AMERICA,ECONOMY ANODIZED STEEL",
    "green",
    "1993-10-01",
    "GERMANY",
    "MAIL,SHIP,1994-01-01",
    "special,requests",
    "1995-09-01",
    "1996-01-01",
    "Brand#45,MEDIUM POLISHED,49,14,23,45,19,3,36,9",
    "Brand#23,MED BOX",
    "300",
    "Brand#12,Brand#23,Brand#34,1,10,20",
    "forest,1994-01-01,CANADA",
    "SAUDI ARABIA",
    "13,31,23,29,30,18,17",
];

fn main() -> Result<()> {
    let scale = std::env::args().nth(1).ok_or("usage: tpch-queries SCALE")?;
    for number in 1..=22 {
        println!("{}", text(number, scale.parse()?)?);
    }
    Ok(())
}

/// One statement that every engine accepts.
fn text(number: i32, scale: f64) -> Result<String> {
    let template = query(number).ok_or("the queries are numbered 1 to 22")?;
    let mut sql = template.split_whitespace().collect::<Vec<_>>().join(" ");
    let parameters: Vec<_> = PARAMETERS[number as usize - 1].split(',').collect();
    // Backwards, because `:1` is the start of `:10`.
    for (index, value) in parameters.iter().enumerate().rev() {
        sql = sql.replace(&format!(":{}", index + 1), value);
    }
    Ok(match number {
        1 => sql.replace("day (3)", "day"),
        2 | 18 | 21 => sql.replace(';', " limit 100"),
        3 => sql.replace(';', " limit 10"),
        10 => sql.replace(';', " limit 20"),
        11 => sql.replace(":2", &format!("{:.10}", 0.0001 / scale)),
        15 => sql
            .replace("drop view revenue:s;", "")
            .replace("create view", "with")
            .replace("revenue:s", "revenue")
            .replace(" as select ", " as (select ")
            .replace("; select ", ") select "),
        _ => sql,
    })
}
