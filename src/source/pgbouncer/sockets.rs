//! SHOW CLIENTS and SHOW SERVERS, and the links between the two.

use std::collections::HashMap;

use super::{CONSOLE, split_seconds};
use crate::sample::{
    PooledServer, Purpose, Session, SessionId, SessionKind, SessionState, Sessions,
};
use crate::source::login::APPLICATION_NAME;
use crate::source::{Row, Rows};

pub(super) fn clients(rows: &Rows) -> Sessions {
    Vec::from_iter(rows.iter().filter_map(client)).into()
}

/// A link counts only if both lists show it, since they are read moments apart.
pub(super) fn servers(servers: &Rows, clients: &Rows) -> Vec<PooledServer> {
    let linked: HashMap<(&str, &str), SessionId> = clients
        .iter()
        .filter(|row| !row.text("link").is_empty())
        .filter_map(|row| Some(((row.text("link"), row.text("ptr")), id(row)?)))
        .collect();
    let server = |row: Row<'_>| {
        Some(PooledServer {
            database: row.text("database").to_owned(),
            user: row.text("user").to_owned(),
            // 0 until the login is through.
            pid: row.get("remote_pid").filter(|pid| *pid > 0)?,
            local_port: tcp_port(row, "local_addr", "local_port"),
            client: linked.get(&(row.text("ptr"), row.text("link"))).cloned(),
        })
    };
    servers.iter().filter_map(server).collect()
}

/// Older versions give a client no id; its address in memory stands in.
fn id(row: Row<'_>) -> Option<SessionId> {
    row.get_if_present("id")
        .or_else(|| u64::from_str_radix(row.text("ptr").trim_start_matches("0x"), 16).ok())
        .map(SessionId::Connection)
}

fn tcp_port(row: Row<'_>, address: &str, port: &str) -> Option<u16> {
    row.get(port).filter(|_| row.text(address) != "unix")
}

fn client(row: Row<'_>) -> Option<Session> {
    let state = if row.text("state").starts_with("waiting") {
        SessionState::Waiting
    } else if row.text("link").is_empty() {
        SessionState::Idle
    } else {
        SessionState::Active
    };
    let application = row.text("application_name");
    let kind = if application == APPLICATION_NAME {
        SessionKind::Monitor
    } else if row.text("database") == CONSOLE {
        SessionKind::Background
    } else {
        SessionKind::Client
    };
    Some(Session {
        kind,
        purpose: if kind == SessionKind::Background {
            Purpose::Maintenance
        } else {
            Purpose::Client
        },
        user: row.text("user").into(),
        application: application.into(),
        host: row.text("addr").into(),
        port: tcp_port(row, "addr", "port"),
        database: row.text("database").into(),
        statement_seconds: (state == SessionState::Waiting)
            .then(|| split_seconds(row, "wait", "wait_us")),
        ..Session::new(id(row)?, state)
    })
}
