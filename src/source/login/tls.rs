//! What one login trusts and presents, by the official clients' rules.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;

use super::{certificates, misconfigured};
use crate::config::{Address, ServerUrl, Tls, TlsMode, check_demand, read_text_aside};
use crate::environment::{self, at_home};
use crate::sample::{Engine, Outage, OutageReason};

/// libpq's variables that can promise a check, less their `PG`.
const DEMANDS: &str = "CHANNELBINDING GSSENCMODE REQUIREAUTH REQUIREPEER SSLMINPROTOCOLVERSION SSLCERTMODE SSLCRL \
    SSLCRLDIR SERVICE HOSTADDR";

/// Each renewed certificate makes another.
const MAX_SHARED_PLANS: usize = 32;

#[derive(Clone, PartialEq)]
pub struct TlsPlan {
    /// Never `Prefer`, which is `is_optional`.
    pub mode: TlsMode,
    /// The login goes on without TLS if the server offers none.
    pub is_optional: bool,
    /// In PEM. Without them, `VerifyFull` trusts the system's.
    pub cas: Option<String>,
    /// A client certificate and its key, in PEM.
    pub identity: Option<(String, String)>,
}

/// A driver's options for each plan. Their clones share one parsed copy of the CAs, and one table of TLS sessions, as
/// long as no TLS option is set on them.
pub struct SharedOptions<Options>(Mutex<Vec<(TlsPlan, Options)>>);

impl<Options: Clone> SharedOptions<Options> {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn of(&self, plan: &TlsPlan, make: fn(&TlsPlan) -> Options) -> Options {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let place = all.iter().position(|(known, _)| known == plan);
        let latest = place.map_or_else(|| (plan.clone(), make(plan)), |place| all.remove(place));
        let options = latest.1.clone();
        all.insert(0, latest);
        all.truncate(MAX_SHARED_PLANS);
        options
    }
}

impl TlsPlan {
    pub async fn of(url: &ServerUrl) -> Result<Self, Outage> {
        let is_libpq = url.engine != Engine::MySql;
        let mut tls = url.tls.clone();
        if is_libpq {
            tls.fill_from(from_libpq(&tls)?);
        }
        let asked = match tls.mode {
            // PostgreSQL has no TLS on its sockets, and libpq ignores the mode there too.
            _ if is_libpq && matches!(url.address, Address::Socket(_)) => TlsMode::Disable,
            None | Some(TlsMode::VerifyFull) if tls.names_system_cas() => TlsMode::VerifyFull,
            _ if tls.names_system_cas() => {
                return Err(misconfigured(
                    "the system's CAs vouch for anyone's server, so sslrootcert=system needs sslmode=verify-full",
                ));
            }
            None if url.tls.ca.is_some() => TlsMode::VerifyCa,
            mode => mode.unwrap_or(TlsMode::Prefer),
        };
        let ca = tls.ca.as_ref().filter(|_| !tls.names_system_cas());
        let mode = match (asked, ca) {
            (TlsMode::Prefer, Some(_)) if is_libpq => TlsMode::VerifyCa,
            (TlsMode::Prefer, _) => TlsMode::Require,
            (TlsMode::Require, Some(_)) => TlsMode::VerifyCa,
            (TlsMode::VerifyCa, None) => {
                return Err(misconfigured(
                    "verify-ca needs a CA of your own, since the system's vouch for anyone's server; name it in \
                     sslrootcert (ssl-ca), or write sslmode=verify-full",
                ));
            }
            (mode, _) => mode,
        };
        let mut plan = Self {
            mode,
            is_optional: asked == TlsMode::Prefer,
            cas: None,
            identity: None,
        };
        if let Some(ca) = ca.filter(|_| mode >= TlsMode::VerifyCa) {
            let revoked = at_home(".postgresql/root.crl");
            if is_libpq && revoked.exists() {
                return Err(unusable(
                    &revoked,
                    "cannot be honoured, since revocation is not checked; move it away only if you can do without",
                ));
            }
            if !environment::is_hidden() {
                return Err(misconfigured(
                    "dbtriage could not start itself anew, which it must to trust a given CA alone",
                ));
            }
            let trusted = certificates::trusted(&read(ca).await?);
            plan.cas = Some(trusted.map_err(|why| unusable(ca, why))?);
        }
        if let Some(certificate) = tls.certificate.filter(|_| mode != TlsMode::Disable) {
            let key = tls.key.unwrap_or_else(|| certificate.clone());
            plan.identity = Some(identity(&certificate, &key, is_libpq).await?);
        }
        Ok(plan)
    }
}

/// What libpq's variables and its folder `~/.postgresql` say.
fn from_libpq(given: &Tls) -> Result<Tls, Outage> {
    for name in DEMANDS.split(' ') {
        let value = environment::text(&format!("PG{name}")).unwrap_or_default();
        check_demand(name, &value)
            .map_err(|unmet| misconfigured(format!("the variable PG{name} is set, and {unmet}")))?;
    }
    let mode = match environment::text("PGSSLMODE").filter(|_| given.mode.is_none()) {
        Some(mode) => Some(mode.parse().map_err(|_| {
            misconfigured(
                "PGSSLMODE is none of disable, allow, prefer, require, verify-ca and verify-full",
            )
        })?),
        None => environment::text("PGREQUIRESSL")
            .filter(|value| value.starts_with('1'))
            .map(|_| TlsMode::Require),
    };
    let usual = |name| at_home(".postgresql").join(name);
    let named = |variable| environment::var(variable).map(PathBuf::from);
    let file =
        |variable, name| named(variable).or_else(|| Some(usual(name)).filter(|path| path.exists()));
    Ok(Tls {
        mode,
        ca: file("PGSSLROOTCERT", "root.crt"),
        certificate: file("PGSSLCERT", "postgresql.crt"),
        key: named("PGSSLKEY").or_else(|| Some(usual("postgresql.key"))),
    })
}

async fn identity(
    certificate: &Path,
    key: &Path,
    is_libpq: bool,
) -> Result<(String, String), Outage> {
    let (chain, secret) = (read(certificate).await?, read(key).await?);
    certificates::check_presentable(&chain).map_err(|why| unusable(certificate, why))?;
    if PrivateKeyDer::from_pem_slice(secret.as_bytes()).is_err() {
        return Err(unusable(
            key,
            "holds no unencrypted private key in PEM; `openssl pkey` writes one",
        ));
    }
    let is_exposed =
        |file: std::fs::Metadata| file.mode() & if file.uid() == 0 { 0o037 } else { 0o077 } != 0;
    if is_libpq && tokio::fs::metadata(key).await.is_ok_and(is_exposed) {
        return Err(unusable(
            key,
            "is open to others: chmod 600 it, or 640 if root owns it",
        ));
    }
    Ok((chain, secret))
}

async fn read(path: &Path) -> Result<String, Outage> {
    let text = read_text_aside(path).await;
    text.map_err(|cause| {
        unusable(
            path,
            &format!("cannot be read: {cause}; it must be a file in PEM"),
        )
    })
}

fn unusable(path: &Path, why: &str) -> Outage {
    OutageReason::Certificate.because(format!("{} {why}", path.display()))
}
