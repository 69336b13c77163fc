//! Where events go, and what the tables that are created for them look like.

/// The table or database that events are applied to.
///
/// In a whole database, keys and computed columns hold for each table that has their columns. Their
/// `table` argument limits them to that one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Destination {
    pub(super) name: String,
    pub(super) is_database: bool,
    pub(crate) job: Option<String>,
    pub(super) included: Vec<String>,
    pub(super) excluded: Vec<String>,
    pub(super) primary_keys: ByTable<Vec<String>>,
    pub(super) partition_keys: ByTable<Vec<String>>,
    pub(super) computed: ByTable<(String, String)>,
    pub(super) options: Vec<(String, String)>,
}

impl Destination {
    /// One table, named as in SQL. It is created at the first event unless it exists.
    pub fn table(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            is_database: false,
            job: Some("default".into()),
            included: Vec::new(),
            excluded: Vec::new(),
            primary_keys: ByTable::default(),
            partition_keys: ByTable::default(),
            computed: ByTable::default(),
            options: Vec::new(),
        }
    }

    /// A database, named as in SQL, which gets a table for each source table.
    pub fn database(name: impl Into<String>) -> Self {
        Self {
            is_database: true,
            ..Self::table(name)
        }
    }

    /// The name under which the position is kept. Jobs that feed one table at once need their own.
    pub fn job(mut self, name: impl Into<String>) -> Self {
        self.job = Some(name.into());
        self
    }

    /// Takes only source tables whose whole `table` or `database.table` matches such an expression.
    pub fn include(mut self, regex: impl Into<String>) -> Self {
        self.included.push(regex.into());
        self
    }

    /// Leaves out the source tables that match, even if they are included.
    pub fn exclude(mut self, regex: impl Into<String>) -> Self {
        self.excluded.push(regex.into());
        self
    }

    /// The primary key. Without one here or in the events, a new table is an append table.
    pub fn primary_key(
        mut self,
        table: Option<&str>,
        columns: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.primary_keys.add(table, names(columns));
        self
    }

    /// The columns that a table is partitioned by.
    pub fn partition_by(
        mut self,
        table: Option<&str>,
        columns: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.partition_keys.add(table, names(columns));
        self
    }

    /// A stored column whose values a Flink SQL expression gives.
    pub fn computed_column(
        mut self,
        table: Option<&str>,
        name: impl Into<String>,
        expression: impl Into<String>,
    ) -> Self {
        self.computed.add(table, (name.into(), expression.into()));
        self
    }

    /// A table option. It is also set on tables that exist.
    pub fn table_option(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.options.push((key.into(), value.into()));
        self
    }

    /// Whether a setting that names no table must hold for this one, and not only if it can.
    pub(super) fn insists(&self, is_named: bool) -> bool {
        is_named || !self.is_database
    }

    /// What decides which events reach which table.
    pub(super) fn scope(&self) -> String {
        format!("{:?}", (self.is_database, &self.included, &self.excluded))
    }
}

fn names(columns: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    columns.into_iter().map(Into::into).collect()
}

#[derive(Clone, Debug, Default)]
pub(super) struct ByTable<T>(Vec<(Option<String>, T)>);

impl<T> ByTable<T> {
    fn add(&mut self, table: Option<&str>, setting: T) {
        self.0.push((table.map(str::to_owned), setting));
    }

    /// The settings for a table, each with whether it names the table. Those that do come last.
    pub fn of<'a>(&'a self, table: &'a str) -> impl Iterator<Item = (&'a T, bool)> {
        let general = self.0.iter().filter(|(name, _)| name.is_none());
        let named = self
            .0
            .iter()
            .filter(move |(name, _)| name.as_deref() == Some(table));
        general
            .chain(named)
            .map(|(name, setting)| (setting, name.is_some()))
    }

    pub fn tables(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter_map(|(name, _)| name.as_ref())
    }
}
