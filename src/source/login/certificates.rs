//! The checks on certificate files that OpenSSL makes and the driver does not.

use std::time::SystemTime;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use der::asn1::{AnyRef, GeneralizedTime, UtcTime};
use der::{Decode, Encode, Tag, Tagged};
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;

use crate::crypto;

/// More CAs between a root and a server than the TLS library follows.
const MAX_DEPTH: usize = 6;

struct Certificate<'a> {
    encoded: &'a CertificateDer<'a>,
    is_version_1: bool,
    issuer: &'a [u8],
    subject: &'a [u8],
    is_current: bool,
    key: &'a [u8],
    signed: Vec<u8>,
    signature: &'a [u8],
}

impl<'a> Certificate<'a> {
    fn parse(encoded: &'a CertificateDer<'a>) -> Option<Self> {
        let parts = |sequence: &AnyRef<'a>| sequence.decode_as::<Vec<AnyRef<'a>>>().ok();
        let whole = parts(&AnyRef::from_der(encoded).ok()?)?;
        let signed = parts(whole.first()?)?;
        let is_version_1 = signed.first()?.tag() == Tag::Integer;
        let [_serial, _algorithm, issuer, validity, subject, key, ..] =
            signed.get(usize::from(!is_version_1)..)?
        else {
            return None;
        };
        let since_1970 = |time: &AnyRef<'a>| match time.tag() {
            Tag::UtcTime => Some(time.decode_as::<UtcTime>().ok()?.to_unix_duration()),
            _ => Some(time.decode_as::<GeneralizedTime>().ok()?.to_unix_duration()),
        };
        let validity = parts(validity)?;
        let valid = since_1970(validity.first()?)?..=since_1970(validity.last()?)?;
        Some(Self {
            encoded,
            is_version_1,
            issuer: issuer.value(),
            subject: subject.value(),
            is_current: valid.contains(&SystemTime::UNIX_EPOCH.elapsed().ok()?),
            // A bit string begins with its count of unused bits.
            key: parts(key)?.last()?.value().get(1..)?,
            signed: whole.first()?.to_der().ok()?,
            signature: whole.last()?.value().get(1..)?,
        })
    }

    /// A root that is renewed may keep its name and change its key.
    fn has_issued(&self, other: &Self) -> bool {
        let mut algorithms = crypto::provider()
            .signature_verification_algorithms
            .all
            .iter();
        self.subject == other.issuer
            && algorithms.any(|one| {
                one.verify_signature(self.key, &other.signed, other.signature)
                    .is_ok()
            })
    }
}

fn decode(pem: &str) -> Result<Vec<CertificateDer<'static>>, &'static str> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    (all.ok().filter(|all| !all.is_empty()))
        .ok_or("holds no certificate in PEM; `openssl x509` writes one")
}

pub fn to_pem<'a>(certificates: impl IntoIterator<Item = &'a CertificateDer<'a>>) -> String {
    let block = |one| {
        let text = BASE64_STANDARD.encode(one);
        format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n")
    };
    certificates.into_iter().map(block).collect()
}

/// The current CAs of a file that lead to a root in it. The driver would trust any, expired or intermediate.
pub fn trusted(pem: &str) -> Result<String, &'static str> {
    let encoded = decode(pem)?;
    let mut rest: Vec<_> = encoded.iter().filter_map(Certificate::parse).collect();
    rest.retain(|ca| ca.is_current);
    if rest.is_empty() {
        return Err(
            "holds only certificates that have expired or are not valid yet; get the current CA",
        );
    }
    let mut trusted: Vec<_> = rest.extract_if(.., |ca| ca.issuer == ca.subject).collect();
    for _ in 0..MAX_DEPTH {
        let issued = rest.extract_if(.., |ca| trusted.iter().any(|known| known.has_issued(ca)));
        trusted.extend(issued.collect::<Vec<_>>());
    }
    if trusted.is_empty() {
        return Err(
            "holds no current root CA; add the self-signed certificate at the top of the chain",
        );
    }
    Ok(to_pem(trusted.iter().map(|ca| ca.encoded)))
}

pub fn check_presentable(pem: &str) -> Result<(), &'static str> {
    match decode(pem)?.first().and_then(Certificate::parse) {
        Some(own) if own.is_version_1 => Err(
            "is of X.509 version 1, which is not spoken; issue it anew with an extension, such as a subjectAltName",
        ),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_intermediate_of_an_earlier_root_with_the_same_name_is_not_trusted() {
        let renewed = include_str!("../../../tests/fixtures/renewed-ca.pem");
        let [root, own, _earlier] = &decode(renewed).unwrap()[..] else {
            panic!()
        };
        assert_eq!(trusted(renewed).unwrap(), to_pem([root, own]));
    }

    #[test]
    fn an_expired_ca_and_a_file_with_none_are_refused() {
        let expired = include_str!("../../../tests/fixtures/expired-ca.pem");
        assert!(trusted(expired).unwrap_err().contains("expired"));
        assert!(trusted("").unwrap_err().contains("no certificate"));
    }
}
