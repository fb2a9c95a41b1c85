//! Basic authentication against bcrypt hashes.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::ensure;
use axum::http::HeaderValue;
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};
use tokio::sync::Semaphore;

/// bcrypt ignores a password's tail, so one user can have many.
const MAX_REMEMBERED: usize = 1024;
/// A flood of guesses takes one thread, and delays no one who has logged in before.
static HASHING: Semaphore = Semaphore::const_new(1);

#[derive(Default)]
pub(super) struct Logins {
    hashes_by_user: BTreeMap<String, String>,
    /// Digests of the headers that were right. bcrypt takes longer than a scrape may.
    remembered: Mutex<HashSet<Vec<u8>>>,
}

impl Logins {
    pub fn new(hashes_by_user: BTreeMap<String, String>) -> anyhow::Result<Self> {
        for (user, hash) in &hashes_by_user {
            ensure!(
                hash.parse::<bcrypt::HashParts>().is_ok(),
                "basic_auth_users.{user} is not a bcrypt hash; make one with `htpasswd -nBC 10 {user}`"
            );
        }
        Ok(Self {
            hashes_by_user,
            ..Self::default()
        })
    }

    pub fn are_required(&self) -> bool {
        !self.hashes_by_user.is_empty()
    }

    pub async fn admit(&self, authorization: &HeaderValue) -> bool {
        let key = digest(&SHA256, authorization.as_bytes()).as_ref().to_vec();
        if self.remembered().contains(&key) {
            return true;
        }
        let is_right = self.verify(authorization).await == Some(true);
        if is_right && self.remembered().len() < MAX_REMEMBERED {
            self.remembered().insert(key);
        }
        is_right
    }

    async fn verify(&self, authorization: &HeaderValue) -> Option<bool> {
        let (scheme, encoded) = authorization.to_str().ok()?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("basic").then_some(())?;
        let credentials = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
        let (user, password) = credentials.split_once(':')?;
        // An unknown user takes as long as a known one.
        let own_hash = self.hashes_by_user.get(user);
        let hash = own_hash.or(self.hashes_by_user.values().next())?.clone();
        let (password, turn) = (password.to_owned(), HASHING.acquire().await.ok()?);
        let matches = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            bcrypt::verify(password, &hash)
        });
        Some(matches.await.ok()?.ok()? && own_hash.is_some())
    }

    fn remembered(&self) -> MutexGuard<'_, HashSet<Vec<u8>>> {
        self.remembered
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
