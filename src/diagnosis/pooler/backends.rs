//! Joins a pooler's server connections to the backends of its `cluster`.

use std::sync::Arc;

use crate::report::Report;
use crate::sample::{
    Engine, Pooled, PooledClient, PooledServer, Pooler, Sample, Session, SessionId, SessionKind,
};

/// A pooler that answered its latest poll.
#[derive(Clone, Copy)]
pub struct PoolerView<'a> {
    pub name: &'a str,
    pub sample: &'a Sample,
    pub pooler: &'a Pooler,
}

pub fn poolers(peers: &[Arc<Report>]) -> impl Iterator<Item = PoolerView<'_>> {
    peers.iter().filter_map(|peer| {
        let sample = peer.sample.as_deref().ok()?;
        Some(PoolerView {
            name: &peer.target.name,
            sample,
            pooler: sample.pooler.as_ref()?,
        })
    })
}

pub fn servers(peers: &[Arc<Report>]) -> impl Iterator<Item = &Arc<Report>> {
    peers
        .iter()
        .filter(|peer| peer.target.url.engine == Engine::Postgres)
}

impl PoolerView<'_> {
    /// The backend at the other end of `connection`, if it is on `server`. Two servers can use one pid, so
    /// the port must match too, unless the cluster has no other server: then address translation may change it.
    pub fn backend<'s>(
        self,
        connection: &PooledServer,
        server: &'s Sample,
        is_only_server: bool,
    ) -> Option<&'s Session> {
        let database = self.pooler.settings.database(&connection.database)?;
        server
            .sessions
            .get(&SessionId::Connection(connection.pid))
            .filter(|backend| {
                backend.kind != SessionKind::Background
                    && backend.user == connection.user
                    && backend.database == database.server_database
                    && (is_only_server || backend.port == connection.local_port)
            })
    }

    /// The two polls are not simultaneous, so the client is named only if the backend has been in one
    /// transaction, or at rest, for longer than the time between them.
    pub fn route(self, connection: &PooledServer, backend: &Session, server: &Sample) -> Pooled {
        let apart_seconds =
            (server.taken.monotonic_seconds - self.sample.taken.monotonic_seconds).abs();
        let has_stayed = backend.held_seconds() > apart_seconds;
        let client = connection.client.as_ref().filter(|_| has_stayed);
        let client = client.and_then(|id| self.sample.sessions.get(id));
        let mut pools = self.pooler.pools.iter();
        let pool =
            pools.find(|one| one.database == connection.database && one.user == connection.user);
        Pooled {
            pooler: self.name.to_owned(),
            mode: pool.map_or(self.pooler.settings.default_mode, |pool| pool.mode),
            client: client.map(|client| PooledClient {
                id: client.id.clone(),
                user: client.user.to_string(),
                application: client.application.to_string(),
                host: client.host.to_string(),
                port: client.port,
            }),
        }
    }
}

/// Marks the sessions of a server's sample that belong to a pooler among `peers`.
pub fn mark(sample: &mut Sample, peers: &[Arc<Report>]) {
    if sample.server.flavor.engine() != Engine::Postgres {
        return;
    }
    let is_only_server = servers(peers).next().is_none();
    for view in poolers(peers) {
        for connection in &view.pooler.servers {
            let backend = view.backend(connection, sample, is_only_server);
            let route = backend.map(|backend| view.route(connection, backend, sample));
            let id = SessionId::Connection(connection.pid);
            if let Some((route, backend)) = route.zip(sample.sessions.get_mut(&id)) {
                backend.pooled = Some(Box::new(route));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::{PoolerDatabase, PoolerSettings, SessionState, Transaction};

    #[test]
    fn neither_a_namesake_nor_a_later_transaction_gets_the_client() {
        let connection = PooledServer {
            database: "alias".into(),
            user: "web".into(),
            pid: 812,
            local_port: Some(41001),
            client: Some(SessionId::Connection(11)),
        };
        let pooler = Pooler {
            settings: Arc::new(PoolerSettings {
                databases: vec![PoolerDatabase {
                    name: "alias".into(),
                    server_database: "shop".into(),
                    ..PoolerDatabase::default()
                }],
                ..PoolerSettings::default()
            }),
            ..Pooler::default()
        };
        let sample_of = |session: Session| Sample {
            sessions: vec![session].into(),
            ..Sample::default()
        };
        let view = PoolerView {
            name: "pooler",
            sample: &sample_of(Session::new(
                SessionId::Connection(11),
                SessionState::Active,
            )),
            pooler: &pooler,
        };
        let mut server = sample_of(Session {
            user: "web".into(),
            database: "shop".into(),
            port: Some(50000),
            transaction: Some(Box::new(Transaction {
                age_seconds: Some(0.5),
                ..Transaction::default()
            })),
            ..Session::new(SessionId::Connection(812), SessionState::Active)
        });
        assert!(view.backend(&connection, &server, false).is_none());
        let backend = view.backend(&connection, &server, true).unwrap().clone();
        for (apart_seconds, is_named) in [(0.2, true), (0.9, false)] {
            server.taken.monotonic_seconds = apart_seconds;
            let route = view.route(&connection, &backend, &server);
            assert_eq!(route.client.is_some(), is_named);
        }
    }
}
