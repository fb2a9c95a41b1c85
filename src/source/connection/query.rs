//! A statement from `queries/`, with values for its `:name` placeholders.

use std::borrow::Cow;
use std::fmt::Write;

use super::sql::Sql;

/// Embeds `queries/<path>.sql`, which holds one statement and its semicolon. Another file may hold its WITH clause.
macro_rules! query {
    ($path:literal $(with $with:literal)?) => {
        $crate::source::Query::new(
            $path,
            concat!(
                $(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/queries/", $with, ".sql")),)?
                include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/queries/", $path, ".sql"))
            ),
        )
    };
}
pub(crate) use query;

pub type QueryName = Cow<'static, str>;

#[derive(Clone, Debug)]
pub struct Query {
    pub name: QueryName,
    pub is_frequent: bool,
    text: Cow<'static, str>,
    values: Vec<(&'static str, Sql)>,
}

impl Query {
    pub const fn new(name: &'static str, text: &'static str) -> Self {
        Self::of(Cow::Borrowed(name), Cow::Borrowed(text))
    }

    /// One statement, made at run time. It is sent as it is written, and has no placeholders.
    pub fn owned(name: String, text: String) -> Self {
        Self::of(name.into(), text.into())
    }

    const fn of(name: QueryName, text: Cow<'static, str>) -> Self {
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

    pub fn bind(mut self, placeholder: &'static str, sql: impl Into<Sql>) -> Self {
        self.values.push((placeholder, sql.into()));
        self
    }

    /// Fills `IN (:placeholder)`; an empty list matches nothing.
    pub fn bind_ids(self, placeholder: &'static str, ids: impl IntoIterator<Item = u64>) -> Self {
        let ids = Sql::ids(ids);
        self.bind(placeholder, if ids.0.is_empty() { Sql::NULL } else { ids })
    }

    pub fn into_fragment(self) -> Sql {
        let mut sql = String::new();
        self.write_to(&mut sql);
        Sql(sql.into())
    }

    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.values.iter().map(|(_, sql)| &*sql.0)
    }

    /// With `$1` and so on in place of [`Query::values`].
    pub fn with_parameters(&self) -> Self {
        let mut query = self.clone();
        for (number, (_, sql)) in (1..).zip(&mut query.values) {
            sql.0 = format!("${number}").into();
        }
        query
    }

    /// Comment lines are left out: PgBouncer's console refuses them, and they would fill the server's logs.
    pub fn write_to(&self, batch: &mut String) {
        if let Cow::Owned(text) = &self.text {
            return batch.extend([text.trim_end().trim_end_matches(';'), "\n;"]);
        }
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
                    Some((_, sql)) => write!(batch, "{}{rest}", sql.0),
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
            .bind("a", Sql::postgres_literal(":ids"))
            .bind_ids("ids", [1, 2])
            .write_to(&mut sql);
        assert_eq!(sql, "SELECT ':ids'::text WHERE id IN (1, 2);");
    }

    #[test]
    fn one_made_at_run_time_keeps_its_lines_and_comments() {
        let mut sql = String::new();
        Query::owned("q".into(), "SELECT 'a\n  b' -- why".into()).write_to(&mut sql);
        assert_eq!(sql, "SELECT 'a\n  b' -- why\n;");
    }
}
