//! The protocol's errors. Clients act on the status and on the kind of resource.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use paimon_catalogs::rest::protocol::{ErrorResponse, Resource};
use paimon_core::Error as Core;
use paimon_core::catalog::{CatalogError, EntryKind, SchemaError};
use paimon_core::maintenance::MaintenanceError;
use paimon_core::metadata::MetadataError;

use crate::Error;

pub(super) struct Rejection {
    status: StatusCode,
    message: String,
    resource: Option<(Resource, String)>,
}

impl Rejection {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            resource: None,
        }
    }

    pub(super) fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(super) fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub(super) fn missing(resource: Resource, name: impl ToString) -> Self {
        Self::about(
            StatusCode::NOT_FOUND,
            resource,
            name.to_string(),
            "does not exist",
        )
    }

    pub(super) fn exists(resource: Resource, name: impl ToString) -> Self {
        Self::about(
            StatusCode::CONFLICT,
            resource,
            name.to_string(),
            "already exists",
        )
    }

    fn about(status: StatusCode, resource: Resource, name: String, fault: &str) -> Self {
        let kind = format!("{resource:?}").to_lowercase();
        let message = format!("{kind} `{name}` {fault}");
        Self {
            status,
            message,
            resource: Some((resource, name)),
        }
    }
}

impl<E: Into<Error>> From<E> for Rejection {
    fn from(error: E) -> Self {
        let error = error.into();
        let (status, resource) = match &error {
            Error::Core(error) => classify(error),
            Error::Invalid(_) | Error::OutsideWarehouse(_) => (StatusCode::BAD_REQUEST, None),
            Error::AlreadyRegistered(path) => {
                (StatusCode::CONFLICT, Some((Resource::Table, path.clone())))
            }
            _ => (StatusCode::INTERNAL_SERVER_ERROR, None),
        };
        if status.is_server_error() {
            tracing::error!(%error, "a request failed");
        }
        Self {
            status,
            message: error.to_string(),
            resource,
        }
    }
}

fn classify(error: &Core) -> (StatusCode, Option<(Resource, String)>) {
    let missing =
        |resource, name: &dyn ToString| (StatusCode::NOT_FOUND, Some((resource, name.to_string())));
    let exists =
        |resource, name: &dyn ToString| (StatusCode::CONFLICT, Some((resource, name.to_string())));
    let named = |kind: &str| match kind {
        "tag" => Resource::Tag,
        "branch" => Resource::Branch,
        _ => Resource::Unknown,
    };
    match error {
        Core::Catalog(CatalogError::UnknownDatabase { name, .. }) => {
            missing(Resource::Database, name)
        }
        Core::Catalog(CatalogError::UnknownEntry { name, .. }) => missing(Resource::Table, name),
        Core::Catalog(CatalogError::EntryExists {
            name,
            kind: EntryKind::View,
        }) => exists(Resource::View, name),
        Core::Catalog(CatalogError::EntryExists { name, .. }) => exists(Resource::Table, name),
        Core::Schema(SchemaError::UnknownColumn { name, .. }) => missing(Resource::Column, name),
        Core::Schema(SchemaError::ColumnExists(name)) => exists(Resource::Column, name),
        Core::Metadata(MetadataError::UnknownName { kind, name, .. }) => missing(named(kind), name),
        Core::Metadata(MetadataError::NameTaken { kind, name, .. }) => exists(named(kind), name),
        Core::Metadata(MetadataError::NoSnapshots { table }) => missing(Resource::Snapshot, table),
        Core::Metadata(
            MetadataError::UnknownSnapshot { id, .. } | MetadataError::SnapshotExpired { id, .. },
        ) => missing(Resource::Snapshot, id),
        Core::Catalog(_)
        | Core::Format(_)
        | Core::Maintenance(MaintenanceError::Branch { .. })
        | Core::Merge(_)
        | Core::Metadata(MetadataError::InvalidName { .. })
        | Core::Option(_)
        | Core::Schema(_)
        | Core::Write(_) => (StatusCode::BAD_REQUEST, None),
        _ => (StatusCode::INTERNAL_SERVER_ERROR, None),
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        let (resource_type, resource_name) = self.resource.unzip();
        let (message, code) = (self.message, self.status.as_u16());
        let body = ErrorResponse {
            message,
            resource_type,
            resource_name,
            code,
        };
        (self.status, axum::Json(body)).into_response()
    }
}
