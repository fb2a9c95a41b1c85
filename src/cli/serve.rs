//! `dbtriage serve`.

use std::net::{Ipv6Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use super::{Outcome, logging, runtimes};
use crate::config::{Config, Shard, Stamps};
use crate::declared;
use crate::human::printable;
use crate::poll::Pollers;
use crate::web::{self, ExternalUrl, Security};

const BACKLOG: u32 = 1024;
const FILE_CHECK_INTERVAL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Arguments {
    /// Servers to watch, such as postgres://monitor@db:5432 or mysql://monitor@db:3306
    #[arg(value_name = "URL")]
    urls: Vec<String>,
    /// Where to serve; :PORT alone means every address, IPv4 and IPv6
    #[arg(
        long = "web.listen-address",
        value_name = "HOST:PORT",
        default_value = "127.0.0.1:10987"
    )]
    listen_address: String,
    /// YAML file with TLS settings and users, as other exporters take it
    #[arg(long = "web.config.file", value_name = "FILE")]
    web_config_file: Option<PathBuf>,
    /// Where people reach the pages, if through a proxy or by another name
    #[arg(long = "web.external-url", value_name = "URL")]
    external_url: Option<ExternalUrl>,
    /// Watch only this share of the targets; I counts from 0
    #[arg(long, value_name = "I/N", default_value = "0/1")]
    shard: Shard,
    #[command(flatten)]
    log: logging::Arguments,
}

/// The files that configure the daemon.
struct Files<'a> {
    arguments: &'a Arguments,
    config_file: Option<&'a Path>,
    stamps: Stamps,
}

impl Files<'_> {
    /// Both are read whatever becomes of the other: a typo among the targets must not hold back a new certificate.
    fn load(&mut self) -> (anyhow::Result<Config>, anyhow::Result<Security>) {
        self.stamps = Stamps::default();
        let security = match &self.arguments.web_config_file {
            Some(path) => Security::load(path, &mut self.stamps),
            None => Ok(Security::default()),
        };
        (self.load_config(), security)
    }

    fn load_config(&mut self) -> anyhow::Result<Config> {
        let (file, urls) = (self.config_file, &self.arguments.urls);
        let mut config =
            Config::load_stamped(file, urls, &declared(), &mut self.stamps)?.with_targets()?;
        config
            .targets
            .retain(|target| self.arguments.shard.owns(target));
        Ok(config)
    }

    /// On a thread of its own, which wakes a third as often as a runtime's timer would, and may wait for the disk.
    async fn until_changed(&self) {
        if self.stamps.is_empty() {
            return std::future::pending().await;
        }
        let mut stamps = self.stamps.clone();
        let (_awaited, abandoned) = mpsc::channel::<()>();
        let watch = move || {
            while !stamps.have_settled_anew()
                && abandoned.recv_timeout(FILE_CHECK_INTERVAL) == Err(RecvTimeoutError::Timeout)
            {
            }
        };
        let _ = tokio::task::spawn_blocking(watch).await;
    }
}

pub async fn run(arguments: Arguments, config_file: Option<&Path>) -> anyhow::Result<Outcome> {
    let mut files = Files {
        arguments: &arguments,
        config_file,
        stamps: Stamps::default(),
    };
    let (config, security) = files.load();
    let (config, security) = (config?, security?);
    logging::start(&arguments.log);
    // The usual soft limit of 1,024 is less than 500 targets need. Failing that, their logins name the cause.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let listener = bind(&arguments.listen_address).await?;
    let address = listener.local_addr()?;
    let external_url = (arguments.external_url.clone()).map_or_else(
        || ExternalUrl::of_listener(address, security.is_encrypted()),
        Ok,
    )?;
    tracing::info!(%address, url = external_url.as_str(), shard = %arguments.shard, targets = config.targets.len(), version = env!("CARGO_PKG_VERSION"), "listening");
    if is_open_to_all(address, &security) {
        tracing::warn!(%address, "listening beyond loopback with no authentication: whoever reaches it sees users, hosts and statements; see --web.config.file");
    }

    let mut pollers = Pollers::start(&config, runtimes::on_new_thread("polls")?);
    let (security, latest) = watch::channel(Arc::new(security));
    let routes = web::router(&pollers.fleet, &external_url, latest.clone());
    let web_runtime = runtimes::on_new_thread("web")?;
    let listener = {
        let _watched_by = web_runtime.enter();
        tokio::net::TcpListener::from_std(listener)?
    };
    let serving = web_runtime.spawn(web::listen(listener, routes, latest));
    let state_dir = config.settings.state_dir.clone();
    drop(config);
    let outcome = loop {
        tokio::select! {
            _ = terminate.recv() => break Ok(Outcome::Fine),
            _ = interrupt.recv() => break Ok(Outcome::Fine),
            failure = pollers.failure() => break Err(anyhow!("a poller has died: {failure}")),
            _ = hangup.recv() => {}
            () = files.until_changed() => {}
        }
        let (config, renewed) = files.load();
        let outcomes = [
            config.and_then(|config| follow(&mut pollers, &config, state_dir.as_deref())),
            renewed.and_then(|renewed| secure(&security, renewed)),
        ];
        for error in outcomes.into_iter().filter_map(Result::err) {
            pollers.fleet.note_refused_reload();
            tracing::error!(
                "the earlier settings stay in use: {}",
                printable(&format!("{error:#}"))
            );
        }
    };
    tracing::info!("stopping");
    serving.abort();
    pollers.stop().await;
    outcome
}

async fn bind(address: &str) -> anyhow::Result<TcpListener> {
    if let Some(Ok(port)) = address.strip_prefix(':').map(str::parse)
        // It fails on a kernel without IPv6.
        && let Ok(socket) = tokio::net::TcpSocket::new_v6()
    {
        let listen = || {
            socket2::SockRef::from(&socket).set_only_v6(false)?;
            socket.set_reuseaddr(true)?;
            socket.bind((Ipv6Addr::UNSPECIFIED, port).into())?;
            socket.listen(BACKLOG)?.into_std()
        };
        return listen().with_context(|| format!("cannot listen on {address}"));
    }
    let host = if address.starts_with(':') {
        "0.0.0.0"
    } else {
        ""
    };
    let address = format!("{host}{address}");
    let listener = tokio::net::TcpListener::bind(&address).await;
    Ok((listener.with_context(|| format!("cannot listen on {address}"))?).into_std()?)
}

fn follow(pollers: &mut Pollers, config: &Config, state_dir: Option<&Path>) -> anyhow::Result<()> {
    ensure!(
        config.settings.state_dir.as_deref() == state_dir,
        "another `state_dir` needs a restart"
    );
    pollers.follow(config);
    tracing::info!(targets = config.targets.len(), "reloaded");
    Ok(())
}

/// A file that was emptied by mistake must not throw the daemon open.
fn secure(latest: &watch::Sender<Arc<Security>>, renewed: Security) -> anyhow::Result<()> {
    let current = Arc::clone(&latest.borrow());
    ensure!(
        renewed.is_encrypted() == current.is_encrypted(),
        "turning TLS on or off needs a restart"
    );
    ensure!(
        renewed.authenticates() || !current.authenticates(),
        "turning authentication off needs a restart"
    );
    latest.send_replace(Arc::new(renewed));
    Ok(())
}

fn is_open_to_all(address: SocketAddr, security: &Security) -> bool {
    !address.ip().to_canonical().is_loopback() && !security.authenticates()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn beyond_loopback_only_authentication_silences_the_warning() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let users = format!(
            "basic_auth_users: {{al: '{}'}}",
            bcrypt::hash("", 4).unwrap()
        );
        std::fs::write(&file, users).unwrap();
        let guarded = Security::load(file.path(), &mut Stamps::default()).unwrap();
        for (address, is_open) in [
            ("127.0.0.1:1", false),
            ("[::1]:1", false),
            ("0.0.0.0:1", true),
            ("192.0.2.1:1", true),
        ] {
            let address = address.parse().unwrap();
            assert_eq!(is_open_to_all(address, &Security::default()), is_open);
            assert!(!is_open_to_all(address, &guarded));
        }
    }
}
