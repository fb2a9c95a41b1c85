//! Whether a migration is safe to run now. Pure: a [`Migration`] is replayed against a server's catalog to give a
//! [`Forecast`], which is judged against the locks of the moment to give a [`Verdict`].

mod column_type;
mod command;
mod expression;
mod forecast;
mod holders;
mod judge;
mod migration;
mod parse;
mod predict;
mod render;
mod rule;
mod verdict;

pub use self::forecast::Forecast;
pub use self::migration::{FileError, Migration, Tool};
pub use self::parse::{MAX_FILE_BYTES, Script};
pub use self::rule::Rule;
pub use self::verdict::{Policy, Verdict};

/// Why there can be no verdict.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("line {line}: {problem}")]
    Line { line: u64, problem: String },

    #[error("it is larger than {} MiB; check the DDL apart from the data", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error("it has NUL bytes, as UTF-16 without a byte-order mark has; save it as UTF-8")]
    NotText,
    #[error("the SQL parser could not run on it")]
    ParserFailed,
}

impl Error {
    fn not_understood(line: u64, statement: &str, reason: impl std::fmt::Display) -> Self {
        let problem = not_understood(statement, reason);
        Self::Line { line, problem }
    }
}

fn not_understood(statement: &str, reason: impl std::fmt::Display) -> String {
    let mut reason = reason.to_string();
    // Pasting from a page or a chat brings these, and no message would show them.
    if let Some(blank) = reason.chars().find(|c| c.is_whitespace() && !c.is_ascii()) {
        let code = u32::from(blank);
        reason += &format!("; its blank U+{code:04X} is no space to SQL, so type that anew");
    }
    let statement = crate::human::shortened(statement, 80);
    format!("cannot understand `{statement}`: {reason}")
}
