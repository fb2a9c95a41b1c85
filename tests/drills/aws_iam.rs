//! `aws_iam`, with mocks on loopback for AWS and for a server that shows the password it gets.

use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::http::StatusCode;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::{TlsAcceptor, rustls};

use crate::harness::*;

type Passwords = Arc<Mutex<Vec<String>>>;

async fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// Asks for the password over TLS, as RDS for PostgreSQL does, and hangs up.
async fn rds(folder: &Folder) -> (u16, Passwords) {
    let files = Certificates::create(folder);
    let config = rustls::ServerConfig::builder_with_provider(dbtriage::crypto::provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(
            vec![CertificateDer::from_pem_file(files.certificate).unwrap()],
            PrivateKeyDer::from_pem_file(files.key).unwrap(),
        );
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    let ((listener, port), passwords) = (listen().await, Passwords::default());
    let seen = Arc::clone(&passwords);
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            stream.read_u64().await.unwrap();
            stream.write_all(b"S").await.unwrap();
            let mut stream = acceptor.accept(stream).await.unwrap();
            let mut startup = vec![0; stream.read_u32().await.unwrap() as usize - 4];
            stream.read_exact(&mut startup).await.unwrap();
            stream.write_all(b"R\0\0\0\x08\0\0\0\x03").await.unwrap();
            assert_eq!(stream.read_u8().await.unwrap(), b'p');
            let mut password = vec![0; stream.read_u32().await.unwrap() as usize - 5];
            stream.read_exact(&mut password).await.unwrap();
            seen.lock()
                .unwrap()
                .push(String::from_utf8(password).unwrap());
        }
    });
    (port, passwords)
}

/// STS, the container agent and the instance metadata service. Each hands out a key of its own name.
async fn aws() -> String {
    let answer = async |request: Request| {
        let (head, body) = request.into_parts();
        let body = axum::body::to_bytes(body, 1 << 16).await.unwrap();
        let has =
            |name: &str, value: &str| head.headers.get(name).is_some_and(|given| given == value);
        let json = |key| {
            format!(
                r#"{{"Code":"Success","AccessKeyId":"{key}","SecretAccessKey":"s3cret","Token":"session","Expiration":"2999-01-01T00:00:00Z"}}"#
            )
        };
        let xml = |call, key| {
            format!(
                "<{call}Response><{call}Result><Credentials><AccessKeyId>{key}</AccessKeyId><SecretAccessKey>s3cret</SecretAccessKey>\
             <SessionToken>session</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></{call}Result></{call}Response>"
            )
        };
        let is_instance = has("x-aws-ec2-metadata-token", "ticket");
        let signer = head
            .headers
            .get("authorization")
            .and_then(|value| value.to_str().ok());
        Ok(match head.uri.path() {
            "/latest/api/token" => "ticket".to_owned(),
            "/latest/meta-data/iam/security-credentials/" if is_instance => "node".to_owned(),
            "/latest/meta-data/iam/security-credentials/node" if is_instance => json("INSTANCE"),
            "/container" if has("authorization", "pod-s3cret") => json("CONTAINER"),
            "/" if String::from_utf8_lossy(&body).contains("WebIdentityToken=pod-s3cret") => {
                xml("AssumeRoleWithWebIdentity", "WEB")
            }
            "/" if signer.is_some_and(|signer| signer.contains("Credential=PROFILE/")) => {
                xml("AssumeRole", "ROLEOFTHEPROFILE")
            }
            _ => return Err(StatusCode::FORBIDDEN),
        })
    };
    let (listener, port) = listen().await;
    tokio::spawn(async move { axum::serve(listener, axum::Router::new().fallback(answer)).await });
    format!("http://127.0.0.1:{port}")
}

#[tokio::test]
async fn each_source_of_credentials_signs_a_token() {
    let folder = Folder::new("aws");
    let ((port, passwords), aws) = (rds(&folder).await, aws().await);
    let config = Config::quick()
        .target(TARGET, &format!("postgres://monitor@127.0.0.1:{port}"))
        .with("aws_iam", true);
    let config = folder.write("dbtriage.toml", config.to_string());
    folder.write("token", "pod-s3cret\n");
    folder.write("stale", "old-s3cret\n");
    folder.write(
        "printed",
        r#"{"Version":1,"AccessKeyId":"PROCESS","SecretAccessKey":"s3cret"}"#,
    );
    let profiles = folder.write(
        "profiles",
        format!(
            "[profile keys]\naws_access_key_id=PROFILE\naws_secret_access_key=s3cret\n\
         [profile role]\nrole_arn=arn:aws:iam::123456789012:role/monitor\nsource_profile=keys\n\
         [profile process]\ncredential_process=/bin/cat {}\n",
            folder.join("printed").display()
        ),
    );
    let role = "AWS_ROLE_ARN=arn:aws:iam::123456789012:role/monitor AWS_WEB_IDENTITY_TOKEN_FILE";
    let instance = "AWS_EC2_METADATA_DISABLED=false";
    for (variables, expected) in [
        (
            "AWS_ACCESS_KEY_ID=VARIABLE AWS_SECRET_ACCESS_KEY=s3cret".to_owned(),
            Ok("VARIABLE"),
        ),
        ("AWS_PROFILE=keys".into(), Ok("PROFILE")),
        ("AWS_PROFILE=role".into(), Ok("ROLEOFTHEPROFILE")),
        ("AWS_PROFILE=process".into(), Ok("PROCESS")),
        (format!("{role}=token"), Ok("WEB")),
        (
            format!(
                "AWS_CONTAINER_CREDENTIALS_FULL_URI={aws}/container AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=token"
            ),
            Ok("CONTAINER"),
        ),
        (instance.into(), Ok("INSTANCE")),
        (
            format!("{role}=stale {instance}"),
            Err("no AWS credentials"),
        ),
        (
            format!("AWS_PROFILE=misspelt {instance}"),
            Err("AWS_PROFILE"),
        ),
        (String::new(), Err("AWS_ACCESS_KEY_ID")),
    ] {
        let mut command = dbtriage();
        (command
            .args(["status", "--json", "--config.file"])
            .arg(&config))
        .current_dir(folder.path())
        .env("AWS_EC2_METADATA_SERVICE_ENDPOINT", &aws)
        // Whatever ignored the endpoints below would still not leave loopback.
        .env("HTTPS_PROXY", &aws)
        .env("AWS_ENDPOINT_URL", &aws)
        .env("AWS_ENDPOINT_URL_STS", &aws)
        .env("AWS_CONFIG_FILE", &profiles)
        .env("AWS_REGION", "eu-west-1")
        .envs(
            variables
                .split_whitespace()
                .map(|pair| pair.split_once('=').unwrap()),
        );
        let said = outcome_of(&mut command).await.text();
        assert!(
            !said.contains("s3cret") && !said.contains("X-Amz"),
            "{said}"
        );
        let sent = std::mem::take(&mut *passwords.lock().unwrap());
        match (expected, &sent[..]) {
            (Ok(key), [token]) => {
                let start = format!(
                    "127.0.0.1:{port}/?Action=connect&DBUser=monitor&X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential={key}%2F"
                );
                assert!(
                    token.starts_with(&start) && token.contains("%2Feu-west-1%2Frds-db%2F"),
                    "{token}"
                );
                let is_temporary = !["VARIABLE", "PROFILE", "PROCESS"].contains(&key);
                assert_eq!(token.contains("X-Amz-Security-Token=session"), is_temporary);
            }
            (Err(cause), []) => assert!(said.contains(cause), "{said}"),
            _ => panic!("{variables}: {sent:?}: {said}"),
        }
    }
}

drill!(a_token_never_goes_without_tls, [postgres_18, mysql_5_7]);
async fn a_token_never_goes_without_tls(server: &Server) {
    let folder = Folder::new("aws");
    let config = Config::quick()
        .target(TARGET, &server.url_as(APP_USER))
        .with("aws_iam", true);
    let mut command = dbtriage();
    command
        .args(["status", "--json", "--config.file"])
        .arg(folder.write("dbtriage.toml", config.to_string()));
    command.envs([
        ("AWS_ACCESS_KEY_ID", "KEY"),
        ("AWS_SECRET_ACCESS_KEY", "s3cret"),
        ("AWS_REGION", "eu-west-1"),
    ]);
    let said = outcome_of(&mut command).await.text();
    assert!(said.contains("does not offer TLS"), "{said}");
}
