//! `api-lister FILE` prints a line for each public item in a file of rustdoc's JSON.

/// Traits that the compiler derives from private fields, and that we do not promise.
const NOT_PROMISED: [&str; 3] = ["::Freeze for ", "::UnsafeUnpin for ", "UnwindSafe for "];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let json = std::env::args().nth(1).ok_or("usage: api-lister FILE")?;
    let api = public_api::Builder::from_rustdoc_json(json)
        .omit_blanket_impls(true)
        .build()?;
    for line in api.items().map(ToString::to_string) {
        if !NOT_PROMISED.iter().any(|name| line.contains(name)) {
            println!("{line}");
        }
    }
    Ok(())
}
