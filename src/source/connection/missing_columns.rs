//! Makes an error of a column that a result lacks, though rows are read with no `Result` for each cell.
//!
//! Asking for such a column is noted here. Whoever sees the count rise throws its work away and reads again. The
//! query then fails like any other, for as long as its result lacks the column.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::watch;

use super::query::{Query, QueryName};
use crate::source::{ReadError, ReadErrorKind, Rows};

/// Clones share one set, as a target's connections do.
#[derive(Clone, Debug, Default)]
pub struct MissingColumns(Arc<watch::Sender<BTreeSet<(QueryName, String)>>>);

impl MissingColumns {
    pub fn note(&self, query: &QueryName, column: &str) {
        let missing = (query.clone(), column.to_owned());
        self.0.send_if_modified(|all| all.insert(missing));
    }

    pub fn count(&self) -> usize {
        self.0.borrow().len()
    }

    /// Fails if any is noted, for a caller that reads only once.
    pub fn require_none(&self) -> Result<(), ReadError> {
        self.0.borrow().first().map_or(Ok(()), failure)
    }

    pub fn check(&self, query: &Query, mut rows: Rows) -> Result<Rows, ReadError> {
        rows.origin = Some((query.name.clone(), self.clone()));
        let noted = self.0.borrow();
        let mut own = noted.iter().filter(|(name, _)| *name == query.name);
        (own.find(|(_, column)| rows.lacks(column))).map_or(Ok(rows), failure)
    }
}

fn failure<T>((query, column): &(QueryName, String)) -> Result<T, ReadError> {
    Err(ReadError {
        kind: ReadErrorKind::Missing,
        message: format!("the result of the query {query} has no column {column}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_that_is_asked_for_in_vain_fails_its_query_until_it_is_back() {
        let missing = MissingColumns::default();
        let read = |name, table| missing.check(&Query::new(name, ""), Rows::from_table(table));
        let rows = read("pools", "a\nNULL").unwrap();
        assert_eq!(rows.first().get::<u8>("a"), None);
        assert_eq!(rows.first().get_if_present::<u8>("b"), None);
        assert_eq!(read("pools", "a").unwrap().first().text("b"), "");
        assert_eq!(missing.require_none(), Ok(()));

        rows.first().text("b");
        assert_eq!(missing.count(), 1);
        let error = read("pools", "a\n1").unwrap_err();
        assert_eq!(
            error.message,
            "the result of the query pools has no column b"
        );
        assert!(read("other", "a\n1").is_ok() && read("pools", "a|b\n1|2").is_ok());
    }
}
