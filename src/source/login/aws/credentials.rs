//! The process's AWS credentials, from the usual chain. All targets share them.

use std::time::Duration;

use reqsign_aws_core::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, DefaultCredentialProvider,
    ECSCredentialProvider, IMDSv2CredentialProvider, ProcessCredentialProvider, SharedConfig,
};
use reqsign_core::{Context, ProvideCredentialDyn, SigningCredential};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::system;

const TIME_LIMIT: Duration = Duration::from_secs(10);
/// Keys in a file have no expiry, yet are rotated.
const MAX_USE: Duration = Duration::from_secs(5 * 60);
/// After a failure or a refused login, so that a fleet's retries do not each call AWS.
const MIN_USE: Duration = Duration::from_secs(5);

struct Fetched {
    outcome: Result<Credential, String>,
    at: Instant,
    was_refused: bool,
}

static LATEST: Mutex<Option<Fetched>> = Mutex::const_new(None);

pub async fn current() -> Result<Credential, String> {
    let mut latest = LATEST.lock().await;
    let serves = |fetched: &&Fetched| {
        let is_good =
            !fetched.was_refused && fetched.outcome.as_ref().is_ok_and(Credential::is_valid);
        fetched.at.elapsed() < if is_good { MAX_USE } else { MIN_USE }
    };
    if let Some(fetched) = latest.as_ref().filter(serves) {
        return fetched.outcome.clone();
    }
    let outcome = tokio::time::timeout(TIME_LIMIT, fetch(&system::context())).await;
    let outcome =
        outcome.unwrap_or_else(|_| Err(format!("no answer within {} s", TIME_LIMIT.as_secs())));
    let outcome = outcome.map_err(|why| format!("aws_iam has no AWS credentials: {why}"));
    *latest = Some(Fetched {
        outcome: outcome.clone(),
        at: Instant::now(),
        was_refused: false,
    });
    outcome
}

pub fn note_refusal() {
    // If it is locked, newer ones may be on their way.
    if let Ok(Some(fetched)) = LATEST.try_lock().as_deref_mut() {
        fetched.was_refused = true;
    }
}

pub async fn region() -> Result<String, String> {
    let profile = SharedConfig::new().load(&system::context()).await;
    let region = profile.map_err(describe)?.region().map(str::to_owned);
    region.ok_or_else(|| "aws_iam cannot tell the region from the host; set AWS_REGION".to_owned())
}

/// The crate's own chain would pass over a source that fails, and so act as the node where a pod's role is meant.
async fn fetch(context: &Context) -> Result<Credential, String> {
    const PROFILE_SOURCES: usize = 2;
    let keys_and_profiles = (DefaultCredentialProvider::builder().no_web_identity())
        .no_process()
        .no_ecs()
        .no_imds();
    let chain: [&dyn ProvideCredentialDyn<Credential = Credential>; 5] = [
        &keys_and_profiles.build(),
        &ProcessCredentialProvider::default(),
        &AssumeRoleWithWebIdentityCredentialProvider::default(),
        &ECSCredentialProvider::default(),
        &IMDSv2CredentialProvider::default(),
    ];
    let names_profile = (context.env_var("AWS_PROFILE")).is_some_and(|name| !name.is_empty());
    for (place, source) in chain.into_iter().enumerate() {
        if place == PROFILE_SOURCES && names_profile {
            return Err(
                "the profile in AWS_PROFILE gives none; correct it, or unset it".to_owned(),
            );
        }
        if let Some(found) = source
            .provide_credential_dyn(context)
            .await
            .map_err(describe)?
        {
            return Ok(found);
        }
    }
    Err("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or a profile, or give the pod, task or instance a role".to_owned())
}

/// Only the crate's own words and ours: a parser's may quote a secret.
fn describe(error: reqsign_core::Error) -> String {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| {
        cause.source()
    });
    let own =
        causes.filter(|cause| cause.is::<reqsign_core::Error>() || cause.is::<std::io::Error>());
    Vec::from_iter(own.map(ToString::to_string)).join(": ")
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use bytes::Bytes;
    use reqsign_core::{HttpSend, StaticEnv};
    use ureq::http::{Request, Response};

    use super::*;

    const MOCK: &str = "http://127.0.0.1:1";

    /// Stands in for the network, and opens no socket.
    #[derive(Clone, Debug, Default)]
    struct Recorder(Arc<Mutex<Vec<String>>>);

    impl HttpSend for Recorder {
        async fn http_send(
            &self,
            request: Request<Bytes>,
        ) -> reqsign_core::Result<Response<Bytes>> {
            self.0.lock().unwrap().push(request.uri().to_string());
            Ok(Response::new("word".into()))
        }
    }

    /// The drill of `aws_iam` relies on this to stay on loopback.
    #[tokio::test]
    async fn every_request_goes_where_the_variables_say() {
        let home = tempfile::tempdir().unwrap();
        let file = |name: &str, text: &str| {
            std::fs::write(home.path().join(name), text).unwrap();
            home.path().join(name).display().to_string()
        };
        let profiles = file(
            "profiles",
            "[profile keys]\naws_access_key_id=A\naws_secret_access_key=B\n\
             [profile role]\nrole_arn=arn:aws:iam::123456789012:role/monitor\nsource_profile=keys\n\
             [profile sovereign]\nrole_arn=arn:aws-eusc:iam::123456789012:role/monitor\nsource_profile=keys\n\
             [profile process]\ncredential_process=/bin/true\n",
        );
        let web = format!(
            "AWS_ROLE_ARN=arn:aws:iam::123456789012:role/monitor AWS_WEB_IDENTITY_TOKEN_FILE={}",
            file("token", "word")
        );
        let usual = format!(
            "AWS_ENDPOINT_URL={MOCK} AWS_EC2_METADATA_SERVICE_ENDPOINT={MOCK} AWS_EC2_METADATA_DISABLED=true \
             AWS_CONFIG_FILE={profiles} AWS_REGION=eu-west-1"
        );
        for (case, requests) in [
            ("", 0),
            ("AWS_ACCESS_KEY_ID=A AWS_SECRET_ACCESS_KEY=B", 0),
            ("AWS_PROFILE=keys", 0),
            ("AWS_PROFILE=process", 0),
            ("AWS_PROFILE=role", 1),
            ("AWS_PROFILE=sovereign AWS_REGION=eusc-de-east-1", 1),
            (&web, 1),
            (&format!("{web} AWS_EC2_METADATA_DISABLED=false"), 1),
            (&format!("AWS_CONTAINER_CREDENTIALS_FULL_URI={MOCK}/c"), 1),
            ("AWS_EC2_METADATA_DISABLED=false", 3),
        ] {
            let pairs = usual.split_whitespace().chain(case.split_whitespace());
            let pairs = pairs.map(|pair| pair.split_once('=').unwrap());
            let variables = StaticEnv {
                home_dir: Some(home.path().into()),
                envs: pairs
                    .map(|(name, value)| (name.into(), value.into()))
                    .collect(),
            };
            let recorder = Recorder::default();
            let outcome = fetch(&system::context_of(variables, recorder.clone())).await;
            let asked = recorder.0.lock().unwrap();
            let is_at_mock = |uri: &String| uri.starts_with(&format!("{MOCK}/"));
            assert!(
                asked.len() == requests && asked.iter().all(is_at_mock),
                "{case}: {asked:?}, {:?}",
                outcome.err()
            );
        }
    }
}
