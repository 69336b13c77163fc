//! Splits a URI into its store and its path.
//!
//! As in Hadoop, the path is taken literally: `%3A` in a partition's folder is those three characters.

use std::path::{Component, Path};

use super::StorageError;
use super::clients::is_oss_endpoint;

pub(crate) const LOCAL_STORE: &str = "file://";

/// The store's root, such as `s3://bucket`, and the path in it with no slash at either end.
pub(crate) fn split_uri(uri: &str) -> Result<(String, String), StorageError> {
    let local = match (uri.strip_prefix("file:"), uri.split_once("://")) {
        (Some(path), _) => path
            .strip_prefix("//localhost")
            .filter(|path| path.starts_with('/'))
            .unwrap_or(path),
        (None, Some((scheme, rest))) => return split_remote(scheme, rest),
        (None, None) => uri,
    };
    let absolute = std::path::absolute(Path::new(local)).map_err(|cause| StorageError::Failed {
        action: "resolve",
        location: format!("'{uri}'"),
        cause: cause.into(),
    })?;
    let mut names = Vec::new();
    for component in absolute.components() {
        match component {
            Component::ParentDir => drop(names.pop()),
            Component::Normal(_) | Component::Prefix(_) => {
                names.push(component.as_os_str().to_string_lossy())
            }
            Component::RootDir | Component::CurDir => {}
        }
    }
    Ok((LOCAL_STORE.into(), names.join("/")))
}

fn split_remote(scheme: &str, rest: &str) -> Result<(String, String), StorageError> {
    let first = |text: &str| text.find('/').unwrap_or(text.len());
    let (authority, path) = rest.split_at(first(rest));
    // As in `s3://key:secret@bucket`, where the secret may hold slashes.
    let after_colon = authority.split_once(':').map(|(_, after)| after);
    let has_no_port = after_colon.is_some_and(|it| it.parse::<u16>().is_err());
    if has_no_port && rest.contains('@') && !authority.starts_with('[') {
        let scheme = scheme.into();
        return Err(StorageError::KeysInUri { scheme });
    }
    let path = path.trim_matches('/');
    if scheme == "oss" && is_oss_endpoint(authority) {
        let (bucket, path) = path.split_at(first(path));
        let root = format!("{scheme}://{authority}/{bucket}");
        return Ok((root, path.trim_matches('/').into()));
    }
    Ok((format!("{scheme}://{authority}"), path.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_local_path_agree() {
        for uri in [
            "/a/b%3A c",
            "file:/a/b%3A c/",
            "file:///a/x/../b%3A c",
            "file://localhost/a/./b%3A c",
        ] {
            assert_eq!(
                split_uri(uri).unwrap(),
                ("file://".into(), "a/b%3A c".into())
            );
        }
    }

    #[test]
    fn a_bucket_belongs_to_the_root_and_keys_are_refused() {
        for root in [
            "s3://bucket",
            "oss://bucket",
            "oss://oss-cn-beijing.test/bucket",
            "oss://oss-bucket.oss-cn-beijing.test",
            "oss://127.0.0.1:1/bucket",
            "abfs://box@me.dfs.core.windows.net",
            "hdfs://node:8020",
        ] {
            let split = split_uri(&format!("{root}/a/b@c/")).unwrap();
            assert_eq!(split, (root.into(), "a/b@c".into()));
        }
        let refusal = split_uri("s3://id:hu/sh@bucket/a").unwrap_err();
        assert!(matches!(refusal, StorageError::KeysInUri { .. }));
    }
}
