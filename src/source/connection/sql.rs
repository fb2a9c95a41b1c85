//! What may be bound to a query's placeholder. Text from outside becomes one only by being quoted.

use std::borrow::Cow;
use std::fmt::Write;

use crate::quote;
use crate::sql_text::{Explainable, ReadOnly};

#[derive(Clone, Debug, Default)]
pub struct Sql(pub(super) Cow<'static, str>);

macro_rules! quoted {
    ($($quote:ident),*) => {$(
        pub fn $quote(text: impl AsRef<str>) -> Self {
            Self(quote::$quote(text.as_ref()).into())
        }
    )*};
}

impl Sql {
    pub const NULL: Self = Self::constant("NULL");

    quoted!(postgres_literal, postgres_identifier);
    quoted!(mysql_literal, mysql_identifier);

    pub const fn constant(sql: &'static str) -> Self {
        Self(Cow::Borrowed(sql))
    }

    /// A PostgreSQL array as one value, which a prepared statement can take.
    pub fn id_array(ids: impl IntoIterator<Item = u64>) -> Self {
        match &*Self::ids(ids).0 {
            "" => Self::constant("'{}'"),
            ids => Self(format!("'{{{ids}}}'").into()),
        }
    }

    /// For `IN (...)` or `ARRAY[...]`.
    pub fn list<T>(items: impl IntoIterator<Item = T>, quote: fn(T) -> Self) -> Self {
        Self::join(", ", items.into_iter().map(quote))
    }

    pub fn join(separator: &'static str, parts: impl IntoIterator<Item = Self>) -> Self {
        let parts: Vec<_> = parts.into_iter().map(|part| part.0).collect();
        Self(parts.join(separator).into())
    }

    pub fn ids(ids: impl IntoIterator<Item = u64>) -> Self {
        let mut list = String::new();
        for id in ids {
            list.push_str(if list.is_empty() { "" } else { ", " });
            let _ = write!(list, "{id}");
        }
        Self(list.into())
    }

    pub fn read_only(statement: &ReadOnly) -> Self {
        Self(format!("{}\n", statement.sql()).into())
    }

    /// The line is ended, in case the statement ends in a comment.
    pub fn statement(statement: &Explainable<'_>) -> Self {
        Self(format!("{}\n/**/", statement.sql).into())
    }
}

impl From<bool> for Sql {
    fn from(value: bool) -> Self {
        Self::constant(if value { "true" } else { "false" })
    }
}

macro_rules! from_plain {
    ($($plain:ty),*) => {$(
        impl From<$plain> for Sql {
            fn from(value: $plain) -> Self {
                Self(value.to_string().into())
            }
        }
    )*};
}
from_plain!(u64, u128, usize, f64);
