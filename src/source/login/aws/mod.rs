//! `aws_iam`: the token that RDS takes for a password. It is a presigned URL, and making one contacts no one.

pub mod credentials;
mod system;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqsign_aws_core::Credential;
use reqsign_core::time::Timestamp;
use ring::{digest, hmac};
use secrecy::SecretString;

use crate::config::{Address, ServerUrl};

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

pub async fn token(url: &ServerUrl) -> Result<SecretString, String> {
    let (Address::Host(host), Some(user)) = (&url.address, &url.user) else {
        return Err("aws_iam needs a user and a host in the URL".to_owned());
    };
    let region = match region_of(host) {
        Some(region) => region.to_owned(),
        None => credentials::region().await?,
    };
    let (endpoint, credential) = (
        format!("{host}:{}", url.port),
        credentials::current().await?,
    );
    Ok(sign(&endpoint, user, &region, &credential, Timestamp::now()).into())
}

/// From `NAME.ID.REGION.rds.amazonaws.com`, or China's `NAME.ID.rds.REGION.amazonaws.com.cn`.
fn region_of(host: &str) -> Option<&str> {
    let (front, _) = host.rsplit_once(".amazonaws.com")?;
    let region = front.rsplit('.').find(|label| *label != "rds")?;
    region
        .ends_with(|c: char| c.is_ascii_digit())
        .then_some(region)
}

/// Signature Version 4. The crate's own signer would leave the empty body unsigned, which RDS does not take.
fn sign(
    endpoint: &str,
    user: &str,
    region: &str,
    credential: &Credential,
    now: Timestamp,
) -> String {
    let time = now.format_iso8601();
    let scope = format!("{}/{region}/rds-db/aws4_request", now.format_date());
    let signer = format!("{}/{scope}", credential.access_key_id);
    let parameters = [
        ("Action", Some("connect")),
        ("DBUser", Some(user)),
        ("X-Amz-Algorithm", Some(ALGORITHM)),
        ("X-Amz-Credential", Some(&signer)),
        ("X-Amz-Date", Some(&time)),
        ("X-Amz-Expires", Some("900")),
        ("X-Amz-Security-Token", credential.session_token.as_deref()),
        ("X-Amz-SignedHeaders", Some("host")),
    ];
    let pair = |(name, value): (_, Option<_>)| {
        Some(format!("{name}={}", utf8_percent_encode(value?, RESERVED)))
    };
    let query = Vec::from_iter(parameters.into_iter().filter_map(pair)).join("&");
    let hash = |text: &str| hex(digest::digest(&digest::SHA256, text.as_bytes()).as_ref());
    let request = format!("GET\n/\n{query}\nhost:{endpoint}\n\nhost\n{}", hash(""));
    let statement = format!("{ALGORITHM}\n{time}\n{scope}\n{}", hash(&request));
    let secret = format!("AWS4{}", credential.secret_access_key).into_bytes();
    let signature = scope
        .split('/')
        .chain([&*statement])
        .fold(secret, |key, text| {
            let key = hmac::Key::new(hmac::HMAC_SHA256, &key);
            hmac::sign(&key, text.as_bytes()).as_ref().to_vec()
        });
    format!("{endpoint}/?{query}&X-Amz-Signature={}", hex(&signature))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signed(user: &str, secret: &str, session: Option<&str>, time: &str) -> String {
        let credential = Credential {
            access_key_id: "akid".into(),
            secret_access_key: secret.into(),
            session_token: session.map(Into::into),
            expires_in: None,
        };
        let endpoint = "prod-instance.us-east-1.rds.amazonaws.com:3306";
        sign(
            endpoint,
            user,
            "us-east-1",
            &credential,
            time.parse().unwrap(),
        )
    }

    /// The vectors of aws-sdk-rds and of aiobotocore.
    #[test]
    fn the_published_signatures_come_out() {
        for (user, secret, time, signature) in [
            (
                "peccy",
                "secret",
                "2024-08-26T22:00:00Z",
                "dd0cba843009474347af724090233265628ace491ea17ce3eb3da098b983ad89",
            ),
            (
                "someusername",
                "skid",
                "2016-11-07T17:39:33Z",
                "d1138cdbc0ca63eec012ec0fc6c2267e03642168f5884a7795320d4c18374c61",
            ),
        ] {
            let token = signed(user, secret, None, time);
            assert_eq!(token.rsplit_once("&X-Amz-Signature=").unwrap().1, signature);
        }
    }

    /// As botocore signs it.
    #[test]
    fn a_session_token_is_escaped_and_signed() {
        let token = signed("a b@c~", "secret", Some("x+y/z="), "2024-08-26T22:00:00Z");
        assert!(
            token.contains("&X-Amz-Security-Token=x%2By%2Fz%3D&"),
            "{token}"
        );
        assert!(
            token.ends_with("3ccf43e4b8e18e72131df813f3a2bdb67ae19849df9ce9a11a460cf47b01ee9a"),
            "{token}"
        );
    }

    #[test]
    fn the_region_is_read_from_an_endpoint() {
        for (host, region) in [
            (
                "db-1.cluster-abc1.eu-west-1.rds.amazonaws.com",
                Some("eu-west-1"),
            ),
            ("db.abc.rds.cn-north-1.amazonaws.com.cn", Some("cn-north-1")),
            ("db.global-abc.global.rds.amazonaws.com", None),
            ("us-east-1.example.com", None),
        ] {
            assert_eq!(region_of(host), region);
        }
    }
}
