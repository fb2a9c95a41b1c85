//! The sqlcommenter and marginalia tags that name the code behind a statement.

use percent_encoding::percent_decode_str;

const KEPT_KEYS: [&str; 5] = ["application", "controller", "action", "job", "route"];
const MAX_VALUE_BYTES: usize = 80;

/// The first tame value of each kept key, in the order of `KEPT_KEYS`.
#[derive(Default)]
pub(super) struct Tags([Option<String>; KEPT_KEYS.len()]);

impl Tags {
    /// A comment that is anything but a list of tags is prose, and gives none.
    pub fn read(&mut self, comment: &str) {
        let body = comment.trim_start_matches("/*").trim_end_matches("*/");
        let pairs: Option<Vec<_>> = body.split(',').map(pair).collect();
        for (key, encoded) in pairs.unwrap_or_default() {
            let value = percent_decode_str(encoded).decode_utf8_lossy();
            for (kept, slot) in KEPT_KEYS.iter().zip(&mut self.0) {
                if *kept == key && slot.is_none() && is_tame(&value) {
                    *slot = Some(value.to_string());
                }
            }
        }
    }

    pub fn comment(&self) -> Option<String> {
        let pairs: Vec<_> = KEPT_KEYS
            .iter()
            .zip(&self.0)
            .filter_map(|(key, value)| Some(format!("{key}='{}'", value.as_ref()?)))
            .collect();
        (!pairs.is_empty()).then(|| format!("/*{}*/", pairs.join(",")))
    }
}

/// sqlcommenter's `key='value'` or marginalia's `key:value`.
fn pair(text: &str) -> Option<(&str, &str)> {
    let (key, value) = text.trim().split_once(['=', ':'])?;
    let value = match value.strip_prefix('\'') {
        Some(quoted) => quoted.strip_suffix('\'')?,
        None => value,
    };
    (!key.contains([' ', '\'']) && !value.contains('\'')).then_some((key, value))
}

/// Whether it looks like a name in code. A run of digits is likelier an id in a route.
fn is_tame(value: &str) -> bool {
    let bytes = value.as_bytes();
    (1..=MAX_VALUE_BYTES).contains(&bytes.len())
        && bytes
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-./:#{}".contains(byte))
        && !bytes
            .windows(3)
            .any(|run| run.iter().all(u8::is_ascii_digit))
        && !value.split('/').any(|part| part.parse::<u8>().is_ok())
}
