//! What the executions of one statement have in common, whatever their literals, case and spacing.

use std::hash::Hasher;

use fnv::FnvHasher;

use super::StatementText;
use super::mask::OMITTED;

const VALUE: &str = "?";
const TWO_ROWS: [&str; 7] = ["(", VALUE, ")", ",", "(", VALUE, ")"];
/// Servers cut a text at a multiple of this, give or take a character or an ellipsis.
const CUT_BYTES: usize = 1024;
/// Literals of another length move the cut by a few tokens.
const TOKENS_PER_CUT: usize = 16;

pub struct Shape {
    pub masked: String,
    /// The same in every version, since it is stored. A server's own normalised text mostly gives it too.
    pub hash: u64,
}

impl StatementText {
    pub fn shape(&self) -> Shape {
        let masked = self.masked();
        let mut tokens = folded(tokens(&masked));
        let bytes = self.raw.len();
        if self.capped || bytes > CUT_BYTES / 2 && (bytes + 4) % CUT_BYTES < 8 {
            drop_uncertain_end(&mut tokens);
        }
        let mut hasher = FnvHasher::default();
        hasher.write(tokens.join(" ").to_ascii_lowercase().as_bytes());
        let hash = hasher.finish();
        Shape { masked, hash }
    }
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

/// Words and single symbols, without quotes, semicolons and the comment of tags.
fn tokens(masked: &str) -> impl Iterator<Item = &str> {
    let tagged = masked
        .strip_suffix("*/")
        .and_then(|text| text.rsplit_once("/*"));
    let mut rest = tagged.map_or(masked, |(code, _)| code);
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches([' ', '`', '"', ';']);
        let first = rest.chars().next()?;
        let length = match rest.find(|character| !is_in_word(character)) {
            _ if rest.starts_with(OMITTED) => OMITTED.len(),
            Some(0) => first.len_utf8(),
            end => end.unwrap_or(rest.len()),
        };
        let token;
        (token, rest) = rest.split_at(length);
        Some(token)
    })
}

/// A list of values becomes one value, and a list of rows one row.
fn folded<'a>(tokens: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut kept = Vec::new();
    for token in tokens {
        let is_value = token.starts_with(['?', '$'])
            || ["null", "true", "false"]
                .iter()
                .any(|word| token.eq_ignore_ascii_case(word));
        match (kept.as_slice(), token) {
            ([.., ","], OMITTED) => drop(kept.pop()),
            ([.., "("], OMITTED) => kept.push(VALUE),
            (_, OMITTED) => {}
            ([.., VALUE, ","], _) if is_value => drop(kept.pop()),
            _ => kept.push(if is_value { VALUE } else { token }),
        }
        if kept.ends_with(&TWO_ROWS) {
            kept.truncate(kept.len() - 4);
        }
    }
    kept
}

fn drop_uncertain_end(tokens: &mut Vec<&str>) {
    match tokens
        .iter()
        .position(|token| token.eq_ignore_ascii_case("values"))
    {
        Some(place) => tokens.truncate(place + 1),
        None if tokens.len() > 4 * TOKENS_PER_CUT => {
            tokens.truncate((tokens.len() - 1) / TOKENS_PER_CUT * TOKENS_PER_CUT);
        }
        None => {
            while tokens
                .pop_if(|token| !token.starts_with(is_in_word))
                .is_some()
            {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql_text::Dialect::{self, MySql, Postgres};

    fn hash(text: &str, dialect: Dialect) -> u64 {
        StatementText::new(&text[..text.len().min(CUT_BYTES)], dialect)
            .shape()
            .hash
    }

    #[test]
    fn executions_and_the_servers_own_text_share_a_shape_and_statements_do_not() {
        let bulk = |name: &str| {
            format!(
                "INSERT INTO log VALUES {}",
                format!("(1, '{name}', now()), ").repeat(99)
            )
        };
        let list = |id: &str| {
            format!(
                "DELETE FROM t WHERE id IN ({}",
                format!("{id}, ").repeat(500)
            )
        };
        let (bulks, lists) = (["a", "abcdef"].map(bulk), ["7", "123456"].map(list));
        let statements: &[(Dialect, &[&str])] = &[
            (
                MySql,
                &[
                    "select count(*) from t where a in (1,2,3) and b='x';",
                    "SELECT COUNT ( * ) FROM `t` WHERE `a` IN (...) AND `b` = ?",
                    "/* job:sync */ SELECT count(*)\nFROM t WHERE a IN (-4) AND b = \"y\"",
                ],
            ),
            (
                MySql,
                &["select count(*) from t where a in (1) and b > 'x'"],
            ),
            (
                MySql,
                &[
                    "INSERT INTO t VALUES (1, NULL), (2, 'b')",
                    "INSERT INTO `t` VALUES (...) /* , ... */",
                ],
            ),
            (
                Postgres,
                &[
                    "INSERT INTO u VALUES ($1, $2), ($3, $4)",
                    "insert into u values (1, true)",
                ],
            ),
            (Postgres, &["SELECT f(1)", "SELECT f($1)"]),
            (Postgres, &["SELECT f(1), 2"]),
            (Postgres, &[&bulks[0], &bulks[1]]),
            (MySql, &[&lists[0], &lists[1]]),
        ];
        let mut hashes = std::collections::BTreeSet::new();
        for (dialect, texts) in statements {
            for text in *texts {
                assert_eq!(hash(text, *dialect), hash(texts[0], *dialect), "{text}");
            }
            assert!(hashes.insert(hash(texts[0], *dialect)), "{}", texts[0]);
        }
    }
}
