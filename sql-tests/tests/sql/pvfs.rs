//! PVFS as an application's `ObjectStore`.

use futures::TryStreamExt;
use libtest_mimic::Trial;
use paimon_datafusion::datafusion::object_store::path::Path;
use paimon_datafusion::datafusion::object_store::{Error, ObjectStoreExt};
use sql_tests::{Result, Sandbox, rows, trial};

pub fn trials() -> Vec<Trial> {
    vec![trial("pvfs/object_store", object_store())]
}

async fn object_store() -> Result {
    let sandbox = Sandbox::empty()?.served().await?;
    let session = sandbox.session().await?;
    for table in ["a", "b"] {
        let create = format!("CREATE TABLE {table} WITH ('type' = 'object-table')");
        rows(&session, &create).await?;
    }
    let store = session.pvfs("paimon").await?;
    drop(session);
    let [first, moved, copied] = ["default/a/x/1", "default/a/2", "default/b/3"].map(Path::from);
    store.put(&first, "hello".into()).await?;
    assert_eq!(store.head(&first).await?.location, first);
    assert_eq!(store.get_range(&first, 1..3).await?, "el");
    let inside = store.list_with_delimiter(Some(&"default/a".into())).await?;
    assert_eq!(inside.common_prefixes, [Path::from("default/a/x")]);
    let databases = store.list_with_delimiter(None).await?;
    assert_eq!(databases.common_prefixes, [Path::from("default")]);

    store.copy(&first, &copied).await?;
    let again = store.copy_if_not_exists(&first, &copied).await;
    assert!(matches!(again, Err(Error::AlreadyExists { .. })));
    store.rename(&first, &moved).await?;
    let all = store.list(None).map_ok(|file| file.location);
    assert_eq!(all.try_collect::<Vec<_>>().await?, [moved, copied.clone()]);
    store.delete(&copied).await?;
    assert!(matches!(
        store.head(&copied).await,
        Err(Error::NotFound { .. })
    ));
    Ok(())
}
