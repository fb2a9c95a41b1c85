//! How to set up, start, question and clean a MySQL or MariaDB server.

use std::process::Command;
use std::time::Duration;

use super::{
    APP_PASSWORD, APP_USER, Folder, Kind, MONITOR_USER, Server, ServerBuilder, Session, SqlError,
    programs, unprivileged,
};

pub const GRANTS: &str = include_str!("../../deploy/grants/mysql.sql");
pub const SOCKET: &str = "mysql.sock";

/// Small and never synced. A `loose-` setting is ignored by the versions that lack it.
const SETTINGS: [&str; 9] = [
    "innodb-buffer-pool-size=64M",
    "innodb-flush-log-at-trx-commit=0",
    "innodb-doublewrite=0",
    "innodb-use-native-aio=0",
    "innodb-buffer-pool-load-at-startup=0",
    "character-set-server=utf8mb4",
    "skip-name-resolve",
    "loose-innodb-log-writer-threads=OFF",
    "loose-mysqlx=OFF",
];

/// What MySQL 8 has on by default, and 5.7 and MariaDB do not.
const UNLESS_STOCK: [&str; 2] = [
    "performance-schema=ON",
    "performance-schema-instrument=wait/lock/metadata/sql/mdl=ON",
];

fn base(kind: Kind, program: &str, folder: &Folder) -> Command {
    let mut command = unprivileged(programs::of_server(kind, program), folder);
    command
        .arg("--no-defaults")
        .arg(format!("--basedir={}", programs::prefix(kind).display()))
        .arg(format!("--datadir={}", folder.join("data").display()))
        // At its start a server deletes the temporary tables that it finds, other servers' too.
        .arg(format!("--tmpdir={}", folder.path().display()))
        .args(SETTINGS.map(|setting| format!("--{setting}")));
    if kind.is_mysql_8_or_later() {
        // 8.0.22 has no capacity to set.
        let log_size = if kind == Kind::Mysql8022 {
            "--innodb-log-file-size=16M"
        } else {
            "--innodb-redo-log-capacity=32M"
        };
        command.args([log_size, "--skip-log-bin"]);
    } else {
        command.arg("--innodb-log-file-size=16M");
    }
    if !kind.is_mariadb() {
        command.arg("--innodb-flush-method=nosync");
    }
    command
}

/// Makes the data directory `data` in `folder`.
pub fn initialise(kind: Kind, folder: &Folder) -> Command {
    let (program, arguments) = match kind {
        _ if kind.is_mariadb() => (
            "mariadb-install-db",
            "--force --skip-test-db --auth-root-authentication-method=normal",
        ),
        _ => ("mysqld", "--initialize-insecure"),
    };
    let mut command = base(kind, program, folder);
    command.args(arguments.split(' '));
    command
}

pub fn serve(server: &Server, options: &ServerBuilder) -> Command {
    let program = if server.kind().is_mariadb() {
        "mariadbd"
    } else {
        "mysqld"
    };
    let mut settings = vec![
        "bind-address=127.0.0.1".into(),
        "secure-file-priv=".into(),
        format!("port={}", server.port()),
        format!("socket={}", server.socket().display()),
    ];
    if !options.stock {
        settings.extend(UNLESS_STOCK.map(String::from));
    }
    if server.kind() == Kind::Mysql57 {
        // This build looks for its plugins in the wrong folder.
        let plugins = programs::prefix(Kind::Mysql57).join("lib/plugin");
        settings.push(format!("plugin-dir={}", plugins.display()));
    }
    if options.has_binlog {
        settings.extend(["log-bin=binlog", "sync-binlog=0"].map(String::from));
        settings.push(format!("server-id={}", server.port()));
    }
    if let Some(tls) = server.certificates() {
        settings.push(format!("ssl-ca={}", tls.authority.display()));
        settings.push(format!("ssl-cert={}", tls.certificate.display()));
        settings.push(format!("ssl-key={}", tls.key.display()));
    }
    let mut command = base(server.kind(), program, server.folder());
    command.args(
        settings
            .iter()
            .chain(&options.settings)
            .map(|setting| format!("--{setting}")),
    );
    command
}

pub fn create_app_user() -> String {
    format!(
        "CREATE USER {APP_USER} IDENTIFIED BY '{APP_PASSWORD}';
         GRANT ALL ON *.* TO {APP_USER} WITH GRANT OPTION"
    )
}

pub fn create_user(name: &str) -> String {
    format!("CREATE USER {name} IDENTIFIED BY '{APP_PASSWORD}'; GRANT ALL ON shop.* TO {name}")
}

pub async fn session_ids(admin: &mut Session) -> Vec<String> {
    let rows = admin.rows("SHOW PROCESSLIST").await.into_iter();
    rows.filter(|row| row[0] != admin.id() && row[4] != "Daemon" && row[1] != "system user")
        .map(|mut row| row.remove(0))
        .collect()
}

/// `innodb_trx` is cached, and frequent reads keep it stale for everyone, the daemon under test included.
pub async fn waiting_ids(admin: &mut Session) -> Vec<String> {
    let is_lock_wait = |state: &str| {
        matches!(state, "User lock" | "Waiting for table flush")
            || state.starts_with("Waiting for") && state.ends_with(" lock")
    };
    let processes = admin.rows("SHOW PROCESSLIST").await.into_iter();
    let mut ids: Vec<_> = processes
        .filter(|row| is_lock_wait(&row[6]))
        .map(|mut row| row.remove(0))
        .collect();
    if admin.kind().is_mysql_8_or_later() {
        let row_waiters = "SELECT processlist_id FROM performance_schema.threads WHERE thread_id IN
                           (SELECT requesting_thread_id FROM performance_schema.data_lock_waits)";
        ids.extend(admin.column(row_waiters).await);
    } else {
        ids.extend(row_waiters_before_8(admin).await);
    }
    ids
}

async fn row_waiters_before_8(admin: &mut Session) -> Vec<String> {
    let count = admin
        .rows("SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'")
        .await;
    let status = admin.rows("SHOW ENGINE INNODB STATUS").await;
    let listed: Vec<String> = status[0][2]
        .split("\n---TRANSACTION ")
        .skip(1)
        .filter(|transaction| transaction.contains("\nLOCK WAIT "))
        .filter_map(|transaction| {
            Some(
                transaction
                    .split_once(" thread id ")?
                    .1
                    .split_once(',')?
                    .0
                    .into(),
            )
        })
        .collect();
    if listed.len() >= count[0][1].parse().unwrap_or(0) {
        return listed;
    }
    // The report leaves out read-only transactions. The pause lets the cache expire between our reads.
    tokio::time::sleep(Duration::from_millis(300)).await;
    admin
        .column("SELECT trx_mysql_thread_id FROM information_schema.innodb_trx WHERE trx_state = 'LOCK WAIT'")
        .await
}

/// Removes what a drill has left on a server that has no other sessions.
pub async fn clean(admin: &mut Session) -> Result<(), SqlError> {
    admin
        .try_run("SET lock_wait_timeout = 5, innodb_lock_wait_timeout = 5, foreign_key_checks = 0")
        .await?;
    for row in admin.try_run("XA RECOVER").await? {
        let (global, branch) = row[3]
            .split_at_checked(row[1].parse().unwrap())
            .unwrap_or_default();
        admin
            .try_run(&format!("XA ROLLBACK '{global}', '{branch}', {}", row[0]))
            .await?;
    }
    let leftovers = format!(
        "SELECT CONCAT('DROP DATABASE `', REPLACE(schema_name, '`', '``'), '`') FROM information_schema.schemata
         WHERE schema_name NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema');
         SELECT CONCAT('DROP USER ', QUOTE(user), '@', QUOTE(host)) FROM mysql.user
         WHERE user NOT IN ('root', 'PUBLIC', '{APP_USER}', '{MONITOR_USER}') AND user NOT LIKE 'm%.%'"
    );
    for row in admin.try_run(&leftovers).await? {
        admin.try_run(&row[0]).await?;
    }
    admin
        .try_run("TRUNCATE performance_schema.events_statements_summary_by_digest")
        .await?;
    Ok(())
}
