//! The `tls_server_config` of `--web.config.file`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use serde::Deserialize;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::CryptoProvider;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{NamedGroup, RootCertStore, ServerConfig, version};

use crate::config::{Stamps, read_text};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct TlsTable {
    cert: Option<String>,
    cert_file: Option<PathBuf>,
    key: Option<String>,
    key_file: Option<PathBuf>,
    client_ca: Option<String>,
    client_ca_file: Option<PathBuf>,
    client_auth_type: ClientAuth,
    min_version: Option<Version>,
    max_version: Option<Version>,
    cipher_suites: Vec<String>,
    curve_preferences: Vec<String>,
    client_allowed_sans: Vec<String>,
    /// The toolkit's own TLS library ignores it too.
    #[serde(rename = "prefer_server_cipher_suites")]
    _prefer_server_cipher_suites: bool,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
enum ClientAuth {
    #[default]
    #[serde(rename = "NoClientCert", alias = "RequestClientCert", alias = "")]
    None,
    #[serde(rename = "VerifyClientCertIfGiven")]
    Optional,
    #[serde(rename = "RequireAndVerifyClientCert")]
    Required,
}

#[derive(Clone, Copy, Deserialize, PartialEq, PartialOrd)]
#[serde(rename_all = "UPPERCASE")]
enum Version {
    Tls10,
    Tls11,
    Tls12,
    Tls13,
}

impl TlsTable {
    /// Then plain HTTP is served, as by the toolkit.
    pub fn is_empty(&self) -> bool {
        let texts = [&self.cert, &self.key, &self.client_ca]
            .into_iter()
            .flatten();
        let files = [&self.cert_file, &self.key_file, &self.client_ca_file]
            .into_iter()
            .flatten();
        texts
            .map(String::len)
            .chain(files.map(|file| file.as_os_str().len()))
            .all(|length| length == 0)
            && self.client_auth_type == ClientAuth::None
            && self.min_version.or(self.max_version).is_none()
            && self.client_allowed_sans.is_empty()
    }

    pub fn demands_certificates(&self) -> bool {
        self.client_auth_type == ClientAuth::Required
    }

    /// Adds the files that it reads to `stamps`, so that renewed certificates are picked up.
    pub fn into_acceptor(
        self,
        directory: &Path,
        stamps: &mut Stamps,
    ) -> anyhow::Result<TlsAcceptor> {
        ensure!(
            self.client_allowed_sans.is_empty(),
            "`client_allowed_sans` is not checked; give those clients a CA of their own"
        );
        let mut pem = |name: &str, inline: Option<String>, file: Option<PathBuf>| {
            let inline = inline.filter(|text| !text.is_empty());
            let file = file.filter(|file| !file.as_os_str().is_empty());
            let Some(path) = file.map(|file| directory.join(file)) else {
                return Ok(inline);
            };
            ensure!(inline.is_none(), "give `{name}` or `{name}_file`, not both");
            stamps.add(&path);
            let text = read_text(&path)
                .with_context(|| format!("cannot read {name}_file {}", path.display()));
            text.map(Some)
        };
        let chain = pem("cert", self.cert, self.cert_file)?.context("`cert_file` is missing")?;
        let key = pem("key", self.key, self.key_file)?.context("`key_file` is missing")?;
        let authorities = pem("client_ca", self.client_ca, self.client_ca_file)?;

        let provider = provider(&self.cipher_suites, &self.curve_preferences)?;
        let verifier = match (self.client_auth_type, authorities) {
            (ClientAuth::None, None) => WebPkiClientVerifier::no_client_auth(),
            (ClientAuth::None, Some(_)) => {
                bail!("a client CA has no effect without `client_auth_type`")
            }
            (_, None) => bail!("`client_auth_type` needs `client_ca_file`"),
            (kind, Some(authorities)) => {
                let mut roots = RootCertStore::empty();
                for authority in certificates("client_ca", &authorities)? {
                    roots.add(authority).context("the client CA is unusable")?;
                }
                let verifier = WebPkiClientVerifier::builder_with_provider(
                    roots.into(),
                    Arc::clone(&provider),
                );
                match kind {
                    ClientAuth::Required => verifier.build()?,
                    _ => verifier.allow_unauthenticated().build()?,
                }
            }
        };
        let allowed =
            self.min_version.unwrap_or(Version::Tls12)..=self.max_version.unwrap_or(Version::Tls13);
        let versions: Vec<_> = [
            (Version::Tls12, &version::TLS12),
            (Version::Tls13, &version::TLS13),
        ]
        .into_iter()
        .filter_map(|(name, version)| allowed.contains(&name).then_some(version))
        .collect();
        ensure!(
            !versions.is_empty(),
            "`min_version` and `max_version` leave neither TLS12 nor TLS13"
        );
        // The library's error may quote the key.
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
            .map_err(|_| anyhow!("`key` holds no unencrypted private key in PEM"))?;
        let config = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&versions)?
            .with_client_cert_verifier(verifier)
            .with_single_cert(certificates("cert", &chain)?, key)
            .context("the certificate and the key do not work together")?;
        Ok(Arc::new(config).into())
    }
}

/// Only what both lists name, where they name any. As in the toolkit, the suites of TLS 1.3 are not chosen.
fn provider(suites: &[String], curves: &[String]) -> anyhow::Result<Arc<CryptoProvider>> {
    let mut provider = Arc::unwrap_or_clone(crate::crypto::provider());
    let allows =
        |list: &[String], name: &str| list.is_empty() || list.iter().any(|one| one == name);
    provider.cipher_suites.retain(|suite| {
        suite.tls13().is_some() || allows(suites, suite.suite().as_str().unwrap_or_default())
    });
    provider.kx_groups.retain(|group| match group.name() {
        NamedGroup::secp256r1 => allows(curves, "CurveP256"),
        NamedGroup::secp384r1 => allows(curves, "CurveP384"),
        other => allows(curves, other.as_str().unwrap_or_default()),
    });
    let has_suite = provider
        .cipher_suites
        .iter()
        .any(|suite| suite.tls13().is_none())
        || suites.iter().any(|name| !name.contains("_WITH_"));
    ensure!(
        has_suite,
        "none of `cipher_suites` is spoken; add one with ECDHE and GCM"
    );
    ensure!(
        !provider.kx_groups.is_empty(),
        "none of `curve_preferences` is spoken; add X25519"
    );
    Ok(provider.into())
}

fn certificates(name: &str, pem: &str) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    (parsed.ok().filter(|all| !all.is_empty()))
        .with_context(|| format!("`{name}` holds no certificate in PEM"))
}
