//! Holds the merger to a model that sorts all records and merges them one at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::executor::block_on;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use paimon_format::{
    DataFileMeta, Datum, Field, Options, RowKind, TableSchema, TypeKind, arrow_schema,
};
use rand::prelude::*;

use super::*;

/// The columns `a`, `b`, `g` and `c`.
type Values = [Option<i64>; 4];
const A: usize = 0;
const B: usize = 1;
const G: usize = 2;
const C: usize = 3;

#[derive(Clone, Debug)]
struct Record {
    key: Vec<Datum>,
    values: Values,
    number: i64,
    kind: RowKind,
}

impl Record {
    fn retracts(&self) -> bool {
        RowKind::retracts(self.kind as i8)
    }

    fn with(&self, values: Values, deleted: bool) -> Self {
        let kind = if deleted {
            RowKind::Delete
        } else {
            RowKind::Insert
        };
        Self {
            values,
            kind,
            ..self.clone()
        }
    }

    fn datums(&self) -> Vec<Datum> {
        let values = self
            .values
            .map(|value| value.map_or(Datum::Null, Datum::Integer));
        let system = [self.number, self.kind as i64].map(Datum::Integer);
        self.key
            .iter()
            .cloned()
            .chain(values)
            .chain(system)
            .collect()
    }
}

/// Options, whether they allow retractions, and the row that two or more versions make.
type Model = (&'static str, bool, fn(&[Record]) -> Record);

const MODELS: &[Model] = &[
    ("merge-engine=deduplicate", true, |versions| {
        versions[versions.len() - 1].clone()
    }),
    ("ignore-delete=true", true, |versions| {
        versions
            .iter()
            .rfind(|it| !it.retracts())
            .unwrap_or(&versions[0])
            .clone()
    }),
    ("merge-engine=first-row", false, |versions| {
        versions[0].clone()
    }),
    (
        "merge-engine=partial-update;partial-update.remove-record-on-delete=true",
        true,
        |versions| {
            let mut row = Values::default();
            for version in versions {
                match version.kind {
                    RowKind::Delete => row = Values::default(),
                    RowKind::UpdateBefore => {}
                    _ => row = std::array::from_fn(|column| version.values[column].or(row[column])),
                }
            }
            let last = &versions[versions.len() - 1];
            last.with(
                row,
                last.kind == RowKind::Delete || versions.iter().all(Record::retracts),
            )
        },
    ),
    (
        "merge-engine=partial-update;fields.g.sequence-group=a,b;fields.b.aggregate-function=sum",
        true,
        |versions| {
            let mut row = Values::default();
            for version @ Record { values, .. } in versions {
                let unless_retracted =
                    |column: usize| values[column].filter(|_| !version.retracts());
                row[C] = unless_retracted(C).or(row[C]);
                if values[G].is_some() {
                    row[B] = sum(row[B], version, B);
                    if values[G] >= row[G] {
                        (row[G], row[A]) = (values[G], unless_retracted(A));
                    }
                }
            }
            versions[versions.len() - 1].with(row, versions.iter().all(Record::retracts))
        },
    ),
    (
        "merge-engine=aggregation;fields.a.aggregate-function=sum;fields.b.aggregate-function=max;\
         fields.b.ignore-retract=true;fields.g.aggregate-function=last_value",
        true,
        |versions| {
            let mut row = Values::default();
            for version @ Record { values, .. } in versions {
                row = match version.retracts() {
                    true => [
                        sum(row[A], version, A),
                        row[B],
                        None,
                        row[C].filter(|_| values[C].is_none()),
                    ],
                    false => [
                        sum(row[A], version, A),
                        row[B].max(values[B]),
                        values[G],
                        values[C].or(row[C]),
                    ],
                };
            }
            versions[versions.len() - 1].with(row, false)
        },
    ),
];

fn sum(total: Option<i64>, version: &Record, column: usize) -> Option<i64> {
    let sign = if version.retracts() { -1 } else { 1 };
    version.values[column]
        .map(|value| total.unwrap_or(0) + sign * value)
        .or(total)
}

/// Key types for each way of comparing keys, and the key that a number stands for.
type Keys = (&'static [TypeKind], fn(i64) -> Vec<Datum>);

const KEYS: &[Keys] = &[
    (&[TypeKind::Int], |n| vec![Datum::Integer(n - 50)]),
    (&[TypeKind::Date, TypeKind::BigInt], |n| {
        vec![Datum::Integer(n % 7 - 3), Datum::Integer(-n)]
    }),
    (&[TypeKind::BigInt, TypeKind::BigInt], |n| {
        vec![
            Datum::Integer(n % 3),
            Datum::Integer(n.wrapping_mul(i64::MAX / 5)),
        ]
    }),
    (&[TypeKind::STRING], |n| {
        vec![Datum::String(format!(
            "key-{}{}",
            "\0".repeat(n as usize % 11),
            n / 11
        ))]
    }),
    (&[TypeKind::STRING, TypeKind::Double], |n| {
        vec![
            Datum::String("é".repeat(n as usize % 3)),
            Datum::Float(9.5 - n as f64),
        ]
    }),
];

fn schema(key_types: &[TypeKind], options: Options) -> TableSchema {
    let keys = key_types
        .iter()
        .enumerate()
        .map(|(index, kind)| (format!("k{index}"), kind.clone().not_null()));
    let values = ["a", "b", "g", "c"].map(|name| (name.to_owned(), TypeKind::BigInt.nullable()));
    let fields = (0..)
        .zip(keys.chain(values))
        .map(|(id, (name, data_type))| Field::new(id, name, data_type))
        .collect_vec();
    let primary_keys = fields[..key_types.len()]
        .iter()
        .map(|field| field.name.clone())
        .collect();
    TableSchema {
        fields,
        primary_keys,
        options,
        ..TableSchema::default()
    }
}

fn with_system_fields(schema: &TableSchema) -> Vec<Field> {
    [
        &schema.fields[..],
        &[Field::sequence_number(), Field::value_kind()],
    ]
    .concat()
}

fn project(record: &Record, all: &[Field], fields: &[Field]) -> Vec<Datum> {
    let datums = record.datums();
    fields
        .iter()
        .map(|field| datums[all.iter().position(|it| it == field).unwrap()].clone())
        .collect()
}

fn batch(records: &[Record], all: &[Field], fields: &[Field]) -> RecordBatch {
    let rows = records
        .iter()
        .map(|record| project(record, all, fields))
        .collect_vec();
    let column = |(index, field): (usize, &Field)| {
        Datum::to_array(
            &rows.iter().map(|row| row[index].clone()).collect_vec(),
            &field.data_type,
        )
        .unwrap()
    };
    RecordBatch::try_new(
        arrow_schema(fields),
        fields.iter().enumerate().map(column).collect(),
    )
    .unwrap()
}

fn rows(batches: &[RecordBatch]) -> Vec<Vec<Datum>> {
    let row = |batch: &RecordBatch, row| {
        batch
            .columns()
            .iter()
            .map(|column| Datum::from_array(column, row).unwrap())
            .collect()
    };
    batches
        .iter()
        .flat_map(|batch| (0..batch.num_rows()).map(move |index| row(batch, index)))
        .collect()
}

fn merged(plan: MergePlan, runs: Vec<Vec<RecordBatch>>) -> crate::Result<Vec<RecordBatch>> {
    let run = |batches| Run {
        level: 0,
        bytes: 0,
        batches: stream::iter(batches).map(Ok).boxed(),
    };
    block_on(merge_runs(plan, runs.into_iter().map(run).collect()).try_collect())
}

/// Runs that are sorted by key alone, from sparse to repeating and from apart to interleaved.
fn random_runs(
    random: &mut StdRng,
    key: fn(i64) -> Vec<Datum>,
    retracts: bool,
) -> Vec<Vec<Record>> {
    let mut runs = Vec::new();
    for run in 0..random.random_range(0..8) {
        let start = random.random_range(0..100);
        let keys = start..start + [2, 40, 400].choose(random).unwrap();
        let length = *[0, 3, 40, 300].choose(random).unwrap();
        let record = |index| Record {
            key: key(random.random_range(keys.clone())),
            values: std::array::from_fn(|_| {
                random
                    .random_ratio(3, 4)
                    .then(|| random.random_range(-3..4))
            }),
            number: random.random_range(0..100_i64) * 10_000 + run * 1000 + index,
            kind: RowKind::ALL
                [[0, 0, 2, 1, 3][random.random_range(0..if retracts { 5 } else { 3 })]],
        };
        runs.push(
            (0..length)
                .map(record)
                .sorted_by(|a, b| a.key.cmp(&b.key))
                .collect(),
        );
    }
    runs
}

#[test]
fn every_engine_agrees_with_the_model() {
    for seed in 0..300 {
        let random = &mut StdRng::seed_from_u64(seed);
        let ((key_types, key), (options, retracts, model)) =
            (KEYS.choose(random).unwrap(), MODELS.choose(random).unwrap());
        let mut options: Options = options
            .split(';')
            .filter_map(|option| option.split_once('='))
            .collect();
        let direction = *[0, 0, 1, -1].choose(random).unwrap();
        if direction != 0 {
            options.set("sequence.field", "g");
            options.set(
                "sequence.field.sort-order",
                if direction > 0 {
                    "ascending"
                } else {
                    "descending"
                },
            );
        }
        if let threshold @ 2.. = random.random_range(0..5) {
            options.set("sort-spill-threshold", threshold.to_string());
        }
        let schema = schema(key_types, options);
        let all = with_system_fields(&schema);
        let wanted = all
            .iter()
            .filter(|_| random.random_ratio(2, 3))
            .cloned()
            .collect_vec();
        let keeps = random.random();
        let plan = MergePlan::of_schema(&schema, &schema.options, &wanted).unwrap();
        let mut plan = if keeps {
            plan.keeping_retractions()
        } else {
            plan
        };

        let mut runs = random_runs(random, *key, *retracts);
        if random.random() {
            for (record, number) in runs.iter_mut().flatten().zip(0..) {
                record.number = number;
            }
            plan = plan.of_ordered_runs();
        }
        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        let age = |it: &&Record| {
            (
                it.values[G]
                    .filter(|_| direction != 0)
                    .map(|g| g * direction),
                it.number,
            )
        };
        for record in runs.iter().flatten().sorted_by_key(age) {
            by_key.entry(&record.key).or_default().push(record.clone());
        }
        let results = by_key.values().map(|versions| {
            if let [lone] = &versions[..] {
                lone.clone()
            } else {
                model(versions)
            }
        });
        let expected = results
            .filter(|it| keeps || !it.retracts())
            .map(|it| project(&it, &all, &wanted))
            .collect_vec();

        let read = |records: &[Record]| batch(records, &all, plan.read_fields());
        let cut = |run: &Vec<Record>| {
            run.chunks(*[7, 60, 290].choose(random).unwrap())
                .flat_map(|rows| [read(rows), read(&[])])
                .collect()
        };
        assert_eq!(
            rows(&merged(plan.clone(), runs.iter().map(cut).collect()).unwrap()),
            expected,
            "seed {seed}"
        );
        let buffer = runs
            .concat()
            .into_iter()
            .sorted_by(|a, b| a.key.cmp(&b.key))
            .collect_vec();
        assert_eq!(
            rows(&merged(plan.clone(), vec![vec![read(&buffer)]]).unwrap()),
            expected,
            "seed {seed}"
        );
    }
}

#[test]
fn an_unsorted_run_is_an_error() {
    let schema = schema(&[TypeKind::Int], Options::default());
    let all = with_system_fields(&schema);
    let run = |keys: &[i64]| {
        let record = |key: &i64| Record {
            key: vec![Datum::Integer(*key)],
            values: Values::default(),
            number: 0,
            kind: RowKind::Insert,
        };
        vec![batch(&keys.iter().map(record).collect_vec(), &all, &all)]
    };
    for unsorted in [[1, 3, 2], [1, 9, 2], [1, 900, 2]] {
        let plan = MergePlan::of_schema(&schema, &schema.options, &all).unwrap();
        let error = merged(plan, vec![run(&[0, 4]), run(&unsorted)]).unwrap_err();
        assert!(
            matches!(error, crate::Error::Merge(MergeError::Unsorted)),
            "{error}"
        );
    }
}

#[test]
fn sections_part_only_where_no_key_is_shared() {
    let keys = schema(&[TypeKind::Int], Options::default()).key_fields();
    let key = |key| paimon_format::BinaryRow::from_datums(&[Datum::Integer(key)], &keys).unwrap();
    let file = |(name, level, min, max): (&str, _, _, _)| {
        Arc::new(DataFileMeta {
            file_name: name.into(),
            level,
            min_key: key(min),
            max_key: key(max),
            ..DataFileMeta::default()
        })
    };
    let files = [
        ("e", 0, 21, 30),
        ("b", 5, 10, 20),
        ("a", 5, -5, 9),
        ("c", 0, 9, 10),
        ("d", 0, 10, 12),
    ];
    let names = |run: &SortedRun| run.files.iter().map(|file| &file.file_name).join("");
    let found = sections(&keys, files.map(file)).unwrap();
    assert_eq!(
        found
            .iter()
            .map(|section| section.runs.iter().map(names).join(" "))
            .collect_vec(),
        ["ab c d", "e"]
    );
}
