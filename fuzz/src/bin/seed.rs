//! `seed CORPORA FILE…` cuts golden files into first inputs, in a folder for each target.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use paimon_format::*;
// The instrumented parsers call into it.
use libfuzzer_sys as _;

struct Seeds {
    corpora: PathBuf,
    /// Of all tables. A container is asked for its indexes by a column's name.
    columns: BTreeSet<String>,
}

fn main() {
    let mut arguments = env::args().skip(1).map(PathBuf::from);
    let (corpora, columns) = (arguments.next().unwrap(), BTreeSet::new());
    let mut seeds = Seeds { corpora, columns };
    let name = |path: &Path| path.file_name().unwrap().to_string_lossy().into_owned();
    let mut files = Vec::from_iter(arguments);
    files.sort_by_key(|path| !name(path).starts_with("schema-"));
    for path in files {
        let (name, bytes) = (name(&path), fs::read(&path).unwrap());
        match name {
            _ if name.ends_with(".slt") || name.ends_with(".sql") => seeds.script(&bytes),
            _ if name.starts_with("schema-") => seeds.schema(&bytes),
            _ if name.contains("manifest-") => seeds.manifest(bytes),
            _ if name.ends_with(".index") => seeds.container(&bytes),
            _ if name.starts_with("index-") => {
                seeds.add("index", &bytes);
                // The first deletion vector, without its frame.
                seeds.add("index", bytes.get(5..).unwrap_or_default());
            }
            _ => {}
        }
    }
}

impl Seeds {
    fn add(&self, target: &str, input: &[u8]) {
        let (folder, mut hasher) = (self.corpora.join(target), DefaultHasher::new());
        hasher.write(input);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("{:016x}", hasher.finish())), input).unwrap();
    }

    fn script(&self, bytes: &[u8]) {
        let is_sql = |line: &&str| {
            !["#", "statement", "query"]
                .iter()
                .any(|w| line.starts_with(w))
        };
        for record in String::from_utf8_lossy(bytes).split("\n\n") {
            let lines = record.lines().take_while(|line| *line != "----");
            let sql = Vec::from_iter(lines.filter(is_sql)).join("\n");
            self.add("sql", sql.as_bytes());
        }
    }

    fn schema(&mut self, bytes: &[u8]) {
        self.add("types", bytes);
        for field in TableSchema::from_json(bytes).unwrap().fields {
            self.add("types", field.data_type.to_string().as_bytes());
            self.columns.insert(field.name);
        }
    }

    /// Each is added uncompressed too, so that mutations reach its records.
    fn manifest(&self, bytes: Vec<u8>) {
        self.add("manifest", &bytes);
        let (file, compression) = (bytes.into(), AvroCompression::None);
        if let Ok(list) = decode_manifest_list(&file) {
            let plain = encode_manifest_list(&list.records, compression);
            self.add("manifest", &plain.unwrap());
        }
        if let Ok(index) = decode_index_manifest(&file) {
            let plain = encode_index_manifest(&index.records, compression);
            self.add("manifest", &plain.unwrap());
        }
        let Ok(manifest) = decode_manifest(&file) else {
            return;
        };
        let encoder = ManifestEncoder {
            partition_fields: Vec::new(),
            schema_id: 0,
            compression,
            target_size: u64::MAX,
        };
        for (_, plain) in encoder.encode(&manifest.records).unwrap() {
            self.add("manifest", &plain);
        }
        for ManifestEntry { bucket, file, .. } in manifest.records {
            let greatest = &file.value_stats.max_values;
            for row in [&bucket.partition, &file.min_key, greatest] {
                self.add("binary_row", row.serialized());
            }
            if let Some(index) = &file.embedded_index {
                self.container(index);
            }
        }
    }

    fn container(&self, bytes: &[u8]) {
        self.add("index", bytes);
        let container = FileIndex::decode(bytes).unwrap();
        for (_, index) in self.columns.iter().flat_map(|it| container.of_column(it)) {
            self.add("index", index);
        }
    }
}
