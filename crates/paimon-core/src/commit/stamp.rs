//! What a long-running job writes into each of its commits.

use paimon_format::Snapshot;

#[derive(Clone, Debug)]
pub struct Stamp {
    pub user: String,
    pub identifier: i64,
    pub properties: Vec<(String, String)>,
    /// The identifier of the user's last commit, as far as the job knows.
    pub previous: Option<i64>,
    /// Whether another process may take up the user. If so, `previous` is checked.
    pub is_resumable: bool,
}

impl Stamp {
    pub fn put_on(&self, mut snapshot: Snapshot) -> Snapshot {
        snapshot.commit_user.clone_from(&self.user);
        snapshot.commit_identifier = self.identifier;
        let properties = snapshot.properties.get_or_insert_default();
        properties.extend(self.properties.iter().cloned());
        snapshot
    }
}
