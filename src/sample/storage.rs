//! What keeps old row versions, and what fills the buffer pool.

use serde::{Deserialize, Serialize};

/// A PostgreSQL transaction id, and how many have been handed out since.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Xid {
    pub id: u32,
    pub age: u64,
}

/// What keeps PostgreSQL's vacuum back, besides the sessions' own `xid` and `xmin`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Horizon {
    pub slots: Vec<Slot>,
    /// Their `xmin` is a standby's.
    pub wal_senders: Vec<u64>,
    /// A plain VACUUM has an `xmin` that the others ignore.
    pub vacuums: Vec<u64>,
    /// They feed their `xmin` back with no WAL sender.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aurora_readers: Vec<AuroraReader>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Slot {
    pub name: String,
    /// Only a logical slot has one.
    pub database: Option<String>,
    pub consumer: Option<u64>,
    pub xmin: Option<Xid>,
    /// Keeps dead rows in the system catalogs alone.
    pub catalog_xmin: Option<Xid>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeadRows {
    pub database: String,
    /// `schema.table`.
    pub table: String,
    pub dead_rows: u64,
    pub live_rows: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BufferPool {
    pub requests_total: u64,
    /// Pages that were not in the pool, read-ahead included.
    pub pages_read_total: u64,
    pub size_pages: Option<u64>,
    pub page_bytes: Option<u64>,
    /// The engine leaves most of the memory to the operating system's cache, which serves many misses.
    pub leans_on_os_cache: bool,
    pub innodb: Option<InnodbPool>,
}

impl BufferPool {
    pub fn size_bytes(self) -> Option<u64> {
        self.size_pages?.checked_mul(self.page_bytes?)
    }

    pub fn used_ratio(self) -> Option<f64> {
        let size_pages = self.size_pages.filter(|pages| *pages > 0)?;
        Some((1.0 - self.innodb?.free_pages as f64 / size_pages as f64).max(0.0))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InnodbPool {
    pub free_pages: u64,
    pub data_pages: u64,
    pub pages_created_total: u64,
}

/// An Aurora cluster as one of its instances knows it. The writer knows best.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AuroraCluster {
    pub own_instance: String,
    pub writer: Option<String>,
    pub readers: Vec<AuroraReader>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AuroraReader {
    pub instance: String,
    pub lag_seconds: Option<f64>,
    /// It has stopped renewing its row: it restarts, or has been removed.
    pub is_silent: bool,
    /// On PostgreSQL, the oldest snapshot that it feeds back.
    pub xmin: Option<Xid>,
}

impl AuroraCluster {
    pub fn instances(&self) -> impl Iterator<Item = &str> {
        let readers = self.readers.iter().map(|reader| &reader.instance);
        self.writer.iter().chain(readers).map(String::as_str)
    }

    pub fn has_running(&self, instance: &str) -> bool {
        let is_it = |reader: &AuroraReader| reader.instance == instance && !reader.is_silent;
        self.writer.as_deref() == Some(instance) || self.readers.iter().any(is_it)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TableName {
    /// Empty on MySQL, where the schema is the database.
    pub database: String,
    pub schema: String,
    pub table: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct IndexedTable {
    /// Whether the server has counted any read or write of it.
    pub is_in_use: bool,
    pub indexes: Vec<Index>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Index {
    pub name: String,
    pub columns: Vec<String>,
    /// For each column, all that decides its order. `None` unless this is a plain, usable B-tree over all rows.
    pub ordering: Option<Vec<String>>,
    pub size_bytes: Option<u64>,
    pub is_read: bool,
    /// How far back `is_read` looks.
    pub observed_seconds: f64,
    /// It backs a constraint, or has uses that the server does not count.
    pub is_protected: bool,
}
