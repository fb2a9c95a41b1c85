//! Statement text. It holds users' data, so it leaves this module only masked or under a policy.

mod code;
mod explainable;
mod inspect;
mod lex;
mod lookup;
mod mask;
mod read_only;
mod secrets;
mod shape;
mod tags;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::explainable::{Explainable, Unexplainable};
pub use self::lookup::Lookup;
pub use self::read_only::{NotReadOnly, ReadOnly};
pub use self::shape::Shape;

const MAX_TEXT_BYTES: usize = 4096;

/// Matched anywhere in the text, since a password can sit in a `DO` block or a connection string.
const CREDENTIAL_HINTS: [&str; 5] = ["password", "passwd", "pwd=", "identified", "crypt("];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Dialect {
    Postgres,
    MySql,
}

/// How much of a statement people may see: the `statement_text` setting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TextPolicy {
    #[default]
    Redacted,
    Full,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verb {
    Select,
    Insert,
    Update,
    Delete,
    SchemaChange,
    LockTables,
    Flush,
    Other,
}

/// A statement as a server reported it, possibly cut at any point.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
pub struct StatementText {
    raw: Arc<str>,
    dialect: Dialect,
    capped: bool,
    #[serde(skip)]
    may_have_failed: bool,
}

impl StatementText {
    /// Keeps the first 4,096 bytes.
    pub fn new(raw: &str, dialect: Dialect) -> Self {
        let kept = &raw[..raw.floor_char_boundary(MAX_TEXT_BYTES)];
        Self {
            raw: kept.into(),
            dialect,
            capped: kept.len() < raw.len(),
            may_have_failed: false,
        }
    }

    /// For a session's last statement. In one that the server refused, data can stand where a name would.
    pub fn may_have_failed(self, may_have_failed: bool) -> Self {
        Self {
            may_have_failed,
            ..self
        }
    }

    /// One line with `?` for each literal and no comments but the tags that name the calling code.
    /// It ends in `...` at the point from which code cannot be told from data.
    pub fn masked(&self) -> String {
        let mut lexed = lex::lex(&self.raw, self.dialect);
        lexed.complete &= !self.capped;
        secrets::hide(&mut lexed, self.dialect, self.may_have_failed);
        mask::render(&lexed)
    }

    /// Whether it manages logins or sets a secret, however that is spelt.
    pub fn may_set_secret(&self) -> bool {
        let mut lexed = lex::lex(&self.raw, self.dialect);
        secrets::hide(&mut lexed, self.dialect, self.may_have_failed)
    }

    /// The text for people. One that may carry a password is masked even under `Full`.
    pub fn shown(&self, policy: TextPolicy) -> Option<String> {
        match policy {
            TextPolicy::None => None,
            TextPolicy::Redacted => Some(self.masked()),
            TextPolicy::Full if self.may_carry_password() => Some(self.masked()),
            TextPolicy::Full if self.capped => Some(format!("{} {}", self.raw, mask::OMITTED)),
            TextPolicy::Full => Some(self.raw.to_string()),
        }
    }

    /// In a batch such as `BEGIN; SET ...; ALTER ...`, the verb of the statement after the set-up.
    pub fn verb(&self) -> Verb {
        inspect::verb(&self.raw, self.dialect)
    }

    /// The table of `ALTER TABLE`, `CREATE INDEX`, `DROP INDEX ... ON` or `OPTIMIZE TABLE`, without
    /// schema or quotes.
    pub fn altered_table(&self) -> Option<String> {
        inspect::altered_table(&self.raw, self.dialect)
    }

    /// For `CREATE INDEX`, `DROP INDEX` or `REINDEX` with `CONCURRENTLY`: the index, if the statement names it.
    pub fn concurrent_index(&self) -> Option<Option<String>> {
        inspect::concurrent_index(&self.raw, self.dialect)
    }

    /// Whether it is how mysqldump and its kin read a table.
    pub fn is_of_a_dump(&self) -> bool {
        self.raw.starts_with("SELECT /*!40001 SQL_NO_CACHE */")
    }

    /// Whether the identifier occurs, quoted or not and in any case, outside literals and comments.
    pub fn mentions(&self, identifier: &str) -> bool {
        inspect::mentions(&self.raw, self.dialect, identifier)
    }

    /// Whether this is `FLUSH TABLES` with no list of tables.
    pub fn flushes_every_table(&self) -> bool {
        self.verb() == Verb::Flush && inspect::flushes_every_table(&self.raw, self.dialect)
    }

    /// Whether it reads `FOR SHARE`, `FOR KEY SHARE` or `LOCK IN SHARE MODE`.
    pub fn asks_shared_lock(&self) -> bool {
        inspect::asks_shared_lock(&self.raw, self.dialect)
    }

    fn may_carry_password(&self) -> bool {
        let text = self.raw.to_ascii_lowercase();
        let has_login = |url: &str| url.split('/').next().is_some_and(|host| host.contains(':'));
        CREDENTIAL_HINTS.iter().any(|hint| text.contains(hint))
            || text.split("://").skip(1).any(has_login)
            || self.may_set_secret()
    }
}

impl Serialize for StatementText {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        (self.masked(), self.dialect, false).serialize(to)
    }
}

impl fmt::Debug for StatementText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StatementText")
            .field(&self.masked())
            .finish()
    }
}
