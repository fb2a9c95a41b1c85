//! An advisory lock's name or key is an application's data, such as a session id, and is masked like a literal.

use ring::hmac;

use crate::config::Target;
use crate::sample::{Server, UNKNOWN_OBJECT};
use crate::sql_text::TextPolicy;

/// Equal names on one server come out equal, in every process. The server's identity is the key, and is never
/// shown, so that a guess cannot be tried against the result.
pub fn shown(name: &str, target: &Target, server: &Server) -> String {
    if target.settings.statement_text == TextPolicy::Full || name == UNKNOWN_OBJECT {
        return name.to_owned();
    }
    let key = hmac::Key::new(hmac::HMAC_SHA256, server.identity.as_bytes());
    let tag = hmac::sign(&key, name.as_bytes());
    let digits: String = (tag
        .as_ref()
        .iter()
        .take(4)
        .map(|byte| format!("{byte:02x}")))
    .collect();
    format!("?{digits}")
}
