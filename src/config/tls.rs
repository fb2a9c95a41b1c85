//! TLS settings, as URLs, variables and option files give them.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tls {
    pub mode: Option<TlsMode>,
    /// A file, or [`Tls::SYSTEM`].
    pub ca: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

/// From the laxest to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum TlsMode {
    #[strum(serialize = "disable", serialize = "disabled")]
    Disable,
    #[strum(serialize = "allow", serialize = "prefer", serialize = "preferred")]
    Prefer,
    #[strum(serialize = "require", serialize = "required", serialize = "no-verify")]
    Require,
    #[strum(serialize = "verify-ca", serialize = "verify_ca")]
    VerifyCa,
    #[strum(
        serialize = "verify-full",
        serialize = "verify_identity",
        serialize = "verify-identity"
    )]
    VerifyFull,
}

impl Tls {
    /// libpq's name for the system's CAs.
    pub const SYSTEM: &str = "system";

    pub fn names_system_cas(&self) -> bool {
        self.ca
            .as_ref()
            .is_some_and(|ca| ca.as_os_str() == Self::SYSTEM)
    }

    pub fn resolve_paths(&mut self, directory: &Path) {
        let ca = if self.names_system_cas() {
            &mut None
        } else {
            &mut self.ca
        };
        for path in [ca, &mut self.certificate, &mut self.key]
            .into_iter()
            .flatten()
        {
            *path = directory.join(&*path);
        }
    }

    /// Takes from `other` what is not set here.
    pub fn fill_from(&mut self, other: Self) {
        self.mode = self.mode.or(other.mode);
        self.ca = self.ca.take().or(other.ca);
        self.certificate = self.certificate.take().or(other.certificate);
        self.key = self.key.take().or(other.key);
    }
}

/// An option's name without what varies between clients: case, `-`, `_` and `.`.
pub fn plain_name(name: &str) -> String {
    name.to_ascii_lowercase().replace(['-', '_', '.'], "")
}

/// `None` for a value that is no switch.
pub fn switch(value: &str) -> Option<bool> {
    match value.to_ascii_lowercase().as_str() {
        "" | "1" | "on" | "true" | "yes" => Some(true),
        "0" | "off" | "false" | "no" => Some(false),
        _ => None,
    }
}

/// A setting that promises a check which dbtriage cannot make.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("`{name}` asks for what dbtriage cannot do; {advice}")]
pub struct UnmetDemand {
    name: String,
    advice: &'static str,
}

/// Whether `name` is an option that can demand more than the driver gives. `Err` if `value` does.
pub fn check_demand(name: &str, value: &str) -> Result<bool, UnmetDemand> {
    let is_optional = matches!(value, "disable" | "prefer");
    let (is_met, advice) = match plain_name(name).as_str() {
        "channelbinding" => (
            is_optional,
            "remove it and write sslmode=verify-full, which keeps an impostor out too",
        ),
        "gssencmode" => (
            is_optional,
            "remove it and encrypt with sslmode=verify-full",
        ),
        "requireauth"
        | "requirepeer"
        | "sslfp"
        | "sslfplist"
        | "serverpublickeypath"
        | "serverrsapublickeyfile" => (
            false,
            "remove it and verify the server with sslmode=verify-full",
        ),
        "sslminprotocolversion" => (
            ["TLSv1", "TLSv1.1", "TLSv1.2"]
                .iter()
                .any(|lax| value.eq_ignore_ascii_case(lax)),
            "remove it and set the least version on the server, since TLS 1.2 cannot be turned off here",
        ),
        "tlsversion" | "tlsversions" | "enabledtlsprotocols" => (
            value.contains("1.2"),
            "remove it and choose the versions on the server, since TLS 1.2 cannot be turned off here",
        ),
        "sslcipher" | "tlsciphersuites" => {
            (false, "remove it and choose the ciphers on the server")
        }
        "sslcrl" | "sslcrldir" | "sslcrlpath" => (
            false,
            "revocation is not checked, so remove it only if you can do without",
        ),
        "sslcapath" => (
            false,
            "put that folder's CAs in one file and name it in ssl-ca",
        ),
        "sslcertmode" => (
            value == "allow",
            "remove it; a client certificate is sent whenever there is one",
        ),
        "sslpassword" | "sslidentity" => (
            false,
            "name a certificate and its unencrypted key, both in PEM, in sslcert and sslkey",
        ),
        "service" | "hostaddr" => (
            false,
            "remove it and write the server's address and settings in the URL",
        ),
        _ => return Ok(false),
    };
    let name = name.to_owned();
    (is_met || value.is_empty())
        .then_some(true)
        .ok_or(UnmetDemand { name, advice })
}
