//! A statement from `queries/`, with values for its `:name` placeholders.

use std::fmt::Write;

/// Embeds `queries/<path>.sql`, which holds one statement and its semicolon.
macro_rules! query {
    ($path:literal) => {
        $crate::source::Query::new(
            $path,
            include_str!(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/queries/",
                $path,
                ".sql"
            )),
        )
    };
}
pub(crate) use query;

#[derive(Clone, Debug)]
pub struct Query {
    pub name: &'static str,
    pub is_frequent: bool,
    text: &'static str,
    values: Vec<(&'static str, String)>,
}

impl Query {
    pub const fn new(name: &'static str, text: &'static str) -> Self {
        Self {
            name,
            is_frequent: false,
            text,
            values: Vec::new(),
        }
    }

    /// For a PostgreSQL query of every poll, which is worth preparing. Each of its placeholders must stand for one
    /// value, have a cast, and always be bound in the same order.
    pub const fn frequent(mut self) -> Self {
        self.is_frequent = true;
        self
    }

    /// Fills `:placeholder` with SQL. Untrusted text must have passed through [`crate::quote`].
    pub fn bind(mut self, placeholder: &'static str, sql: impl ToString) -> Self {
        self.values.push((placeholder, sql.to_string()));
        self
    }

    /// Fills `IN (:placeholder)`; an empty list matches nothing.
    pub fn bind_ids(self, placeholder: &'static str, ids: impl IntoIterator<Item = u64>) -> Self {
        let ids: Vec<String> = ids.into_iter().map(|id| id.to_string()).collect();
        self.bind(
            placeholder,
            if ids.is_empty() {
                "NULL".to_owned()
            } else {
                ids.join(",")
            },
        )
    }

    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.values.iter().map(|(_, sql)| sql.as_str())
    }

    /// With `$1` and so on in place of [`Query::values`].
    pub fn with_parameters(&self) -> Self {
        let mut query = self.clone();
        for (number, (_, sql)) in (1..).zip(&mut query.values) {
            *sql = format!("${number}");
        }
        query
    }

    /// Comment lines are left out: PgBouncer's console refuses them, and they would fill the server's logs.
    pub fn write_to(&self, batch: &mut String) {
        for line in self
            .text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with("--"))
        {
            let mut pieces = line.split(':');
            batch.push_str(pieces.next().unwrap_or_default());
            for piece in pieces {
                let word_end = piece
                    .find(|c: char| !c.is_ascii_lowercase() && c != '_')
                    .unwrap_or(piece.len());
                let (word, rest) = piece.split_at(word_end);
                let _ = match self
                    .values
                    .iter()
                    .find(|(placeholder, _)| *placeholder == word)
                {
                    Some((_, sql)) => write!(batch, "{sql}{rest}"),
                    None => write!(batch, ":{piece}"),
                };
            }
            batch.push(' ');
        }
        batch.truncate(batch.trim_end().len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_never_searched_for_placeholders() {
        let mut sql = String::new();
        Query::new("q", "-- why\nSELECT :a::text\n  WHERE id IN (:ids);\n")
            .bind("a", "':ids'")
            .bind_ids("ids", [1, 2])
            .write_to(&mut sql);
        assert_eq!(sql, "SELECT ':ids'::text WHERE id IN (1,2);");
    }
}
