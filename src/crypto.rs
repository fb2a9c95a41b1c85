//! The cryptography behind every TLS connection that is not the driver's.

use std::env::split_paths;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use rustls_native_certs::load_certs_from_paths;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::CertificateDer;
use ureq::tls::{Certificate, TlsConfig};

use crate::environment;

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but is the only provider built in"
)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

/// The system's CAs, or those that the user's `SSL_CERT_FILE` and `SSL_CERT_DIR` name.
pub fn system_cas() -> Vec<CertificateDer<'static>> {
    let file = environment::var("SSL_CERT_FILE").map(PathBuf::from);
    let (file, folders) = match environment::var("SSL_CERT_DIR") {
        Some(folders) => (file, split_paths(&folders).collect()),
        None if file.is_some() => (file, Vec::new()),
        None => {
            let usual = openssl_probe::probe();
            (usual.cert_file, usual.cert_dir)
        }
    };
    let mut cas = load_certs_from_paths(file.as_deref(), None).certs;
    for folder in folders {
        cas.extend(load_certs_from_paths(None, Some(&folder)).certs);
    }
    cas.sort_unstable_by(|a, b| a[..].cmp(b));
    cas.dedup();
    cas
}

pub fn for_https() -> TlsConfig {
    static CONFIG: LazyLock<TlsConfig> = LazyLock::new(|| {
        let cas = system_cas();
        let cas = cas.iter().map(|ca| Certificate::from_der(ca).to_owned());
        (TlsConfig::builder().root_certs(cas.into()))
            .unversioned_rustls_crypto_provider(provider())
            .build()
    });
    CONFIG.clone()
}
