//! How to set up, start, question and clean a PostgreSQL server.

use std::process::Command;

use super::{
    APP_PASSWORD, APP_USER, Folder, Kind, MONITOR_USER, Server, ServerBuilder, Session, SqlError,
    programs, unprivileged,
};

pub const GRANTS: &str = include_str!("../../deploy/grants/postgres.sql");

/// The monitor logs in as in production; staged clients skip SCRAM, which is slow in a debug build.
const ACCESS: &str = "
local all         postgres              trust
local all         all                   scram-sha-256
host  all         dbtriage 127.0.0.1/32 scram-sha-256
host  all         all      127.0.0.1/32 password
host  replication all      127.0.0.1/32 password
";

const SETTINGS: [&str; 8] = [
    "listen_addresses=127.0.0.1",
    "fsync=off",
    "shared_buffers=32MB",
    "dynamic_shared_memory_type=mmap",
    "max_connections=150",
    "password_encryption=scram-sha-256",
    "lc_messages=C",
    "timezone=UTC",
];

const UNLESS_STOCK: [&str; 2] = [
    "max_prepared_transactions=20",
    "shared_preload_libraries=pg_stat_statements",
];

/// Makes the data directory `data` in `folder`.
pub fn initialise(kind: Kind, folder: &Folder) -> Command {
    let mut command = unprivileged(programs::of_server(kind, "initdb"), folder);
    command.args("-D data -U postgres -E UTF8 --locale=C --no-sync --wal-segsize=1".split(' '));
    command
}

pub fn serve(server: &Server, options: &ServerBuilder) -> Command {
    let folder = server.folder();
    let mut command = unprivileged(programs::of_server(server.kind(), "postgres"), folder);
    command
        .args(["-D", "data", "-p", &server.port().to_string(), "-k"])
        .arg(folder.path());

    let mut settings = SETTINGS.map(String::from).to_vec();
    settings.push(format!(
        "hba_file={}",
        folder.write("hba.conf", ACCESS).display()
    ));
    if !options.stock {
        settings.extend(UNLESS_STOCK.map(String::from));
    }
    if let Some(tls) = server.certificates() {
        settings.push("ssl=on".into());
        settings.push(format!("ssl_cert_file={}", tls.certificate.display()));
        settings.push(format!("ssl_key_file={}", tls.key.display()));
    }
    for setting in settings.iter().chain(&options.settings) {
        command.args(["-c", setting]);
    }
    command
}

pub fn create_app_user() -> String {
    format!("CREATE ROLE {APP_USER} LOGIN SUPERUSER PASSWORD '{APP_PASSWORD}'")
}

pub fn create_user(name: &str) -> String {
    format!(
        "CREATE ROLE {name} LOGIN PASSWORD '{APP_PASSWORD}';
         GRANT ALL ON SCHEMA public TO {name};
         GRANT ALL ON ALL TABLES IN SCHEMA public TO {name};
         ALTER DEFAULT PRIVILEGES FOR ROLE {APP_USER} GRANT ALL ON TABLES TO {name}"
    )
}

pub async fn session_ids(admin: &mut Session) -> Vec<String> {
    admin
        .column(
            "SELECT pid FROM pg_stat_activity
             WHERE backend_type IN ('client backend', 'walsender') AND pid <> pg_backend_pid()",
        )
        .await
}

pub async fn waiting_ids(admin: &mut Session) -> Vec<String> {
    admin
        .column("SELECT pid FROM pg_locks WHERE NOT granted")
        .await
}

/// Removes what a drill has left on a server that has no other sessions.
pub async fn clean(admin: &mut Session, server: &Server) -> Result<(), SqlError> {
    for row in admin
        .try_run("SELECT quote_literal(gid), database FROM pg_prepared_xacts")
        .await?
    {
        let mut login = server.login("").administrator();
        login.database = Some(row[1].clone());
        let mut inside = login.try_connect().await?;
        inside
            .try_run(&format!("ROLLBACK PREPARED {}", row[0]))
            .await?;
        inside.close().await;
    }
    let leftovers = format!(
        "SELECT format('SELECT pg_drop_replication_slot(%L)', slot_name) FROM pg_replication_slots;
         SELECT format('DROP DATABASE %I WITH (FORCE)', datname) FROM pg_database
         WHERE datname NOT IN ('postgres', 'template0', 'template1');
         SELECT format('DROP ROLE %I', rolname) FROM pg_roles
         WHERE rolname !~ '^pg_' AND rolname NOT IN ('postgres', '{APP_USER}', '{MONITOR_USER}')"
    );
    for row in admin.try_run(&leftovers).await? {
        admin.try_run(&row[0]).await?;
    }
    Ok(())
}
