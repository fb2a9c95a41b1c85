//! MySQL servers dressed as the instances of an Aurora cluster, by a proxy that rewrites what only Aurora answers.
//! Every endpoint is an address on loopback, under a name that only the daemon's own hosts file has.

use std::net::Ipv4Addr;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::{Folder, Kind, MONITOR_PASSWORD, MONITOR_USER, Port, Server, dbtriage, programs};

const DOMAIN: &str = "abc123.eu-west-1.rds.test";
/// The cluster's endpoint has the address after the instances'.
const CLUSTER: usize = 8;

/// The instances are `orders-0`, `orders-1` and so on. Only the first, the writer, is up and listed at the start.
pub struct Aurora {
    pub servers: Vec<Server>,
    port: Port,
    writer: Arc<AtomicUsize>,
    endpoints: [JoinSet<()>; CLUSTER + 1],
}

fn address(endpoint: usize) -> Ipv4Addr {
    Ipv4Addr::new(127, 0, 0, 10 + endpoint as u8)
}

impl Aurora {
    pub async fn start(kind: Kind, instances: usize) -> Aurora {
        let servers =
            futures_util::future::join_all((0..instances).map(|_| Server::start(kind))).await;
        for server in &servers {
            server.create_orders().await;
            server.run(&format!(
                "CREATE DATABASE aurora;
                 CREATE TABLE aurora.replica_host_status (server_id TEXT, session_id TEXT,
                   replica_lag_in_milliseconds DOUBLE DEFAULT 18, last_update_timestamp DATETIME DEFAULT '2030-01-01');
                 GRANT SELECT ON aurora.* TO {MONITOR_USER}"
            )).await;
        }
        let mut aurora = Aurora {
            servers,
            port: Port::free(),
            writer: Arc::default(),
            endpoints: Default::default(),
        };
        aurora.open(0).await;
        aurora.fail_over(0).await;
        aurora.list(&[]).await;
        aurora
    }

    pub fn url(&self) -> String {
        format!(
            "mysql://{MONITOR_USER}:{MONITOR_PASSWORD}@orders.cluster-{DOMAIN}:{}?ssl-mode=disabled",
            self.port
        )
    }

    /// dbtriage, with the cluster's names. `more_hosts` lead to the first instance.
    pub fn dbtriage(&self, folder: &Folder, more_hosts: &[&str]) -> Command {
        let instances =
            (0..CLUSTER).map(|number| format!("{} orders-{number}.{DOMAIN}", address(number)));
        let more = more_hosts
            .iter()
            .map(|host| format!("{} {host} {host}.{DOMAIN}", address(0)));
        let mut hosts = Vec::from_iter(instances.chain(more));
        hosts.push(format!("{} orders.cluster-{DOMAIN}", address(CLUSTER)));
        let mut command = dbtriage();
        command.envs(programs::resolving(folder, &hosts.join("\n")));
        command
    }

    /// Has every instance list the writer and these readers.
    pub async fn list(&self, readers: &[&str]) {
        let writer = self.writer.load(Ordering::Relaxed);
        let rows = String::from_iter(
            readers
                .iter()
                .map(|reader| format!(", ('{reader}', uuid())")),
        );
        self.run_on_all(&format!(
            "BEGIN; DELETE FROM aurora.replica_host_status;
             INSERT INTO aurora.replica_host_status (server_id, session_id) VALUES ('orders-{writer}', 'MASTER_SESSION_ID'){rows};
             COMMIT"
        )).await;
    }

    /// Lets a reader's row fall a minute behind the others.
    pub async fn silence(&self, reader: &str) {
        self.run_on_all(&format!(
            "UPDATE aurora.replica_host_status SET last_update_timestamp = '2029-12-31 23:59' WHERE server_id = '{reader}'"
        )).await;
    }

    async fn run_on_all(&self, sql: &str) {
        for server in &self.servers {
            server.run(sql).await;
        }
    }

    pub async fn open(&mut self, instance: usize) {
        self.listen(instance, instance).await;
    }

    /// Closes an endpoint and its connections.
    pub async fn close(&mut self, endpoint: usize) {
        self.endpoints[endpoint].shutdown().await;
    }

    /// The cluster's endpoint drops its connections, and leads to the new writer.
    pub async fn fail_over(&mut self, writer: usize) {
        self.close(CLUSTER).await;
        self.writer.store(writer, Ordering::Relaxed);
        self.listen(CLUSTER, writer).await;
    }

    async fn listen(&mut self, endpoint: usize, instance: usize) {
        let listener = TcpListener::bind((address(endpoint), self.port.number()))
            .await
            .expect("listen on loopback");
        let (port, writer) = (self.servers[instance].port(), Arc::clone(&self.writer));
        self.endpoints[endpoint].spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((mut client, _)) = listener.accept().await {
                let writer = Arc::clone(&writer);
                connections.spawn(async move {
                    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
                    client.set_nodelay(true).and(server.set_nodelay(true))?;
                    let ((from_client, mut to_client), (mut from_server, to_server)) = (client.split(), server.split());
                    tokio::select! {
                        ended = rewrite(from_client, to_server, instance, &writer) => ended,
                        ended = tokio::io::copy(&mut from_server, &mut to_client) => ended.map(drop),
                    }
                });
            }
        });
    }
}

async fn rewrite(
    mut client: impl AsyncRead + Unpin,
    mut server: impl AsyncWrite + Unpin,
    instance: usize,
    writer: &AtomicUsize,
) -> std::io::Result<()> {
    const QUERY: u8 = 3;
    loop {
        let header = client.read_u32_le().await?;
        let (sequence, mut packet) = (header & 0xff00_0000, vec![0; header as usize & 0xff_ffff]);
        client.read_exact(&mut packet).await?;
        if sequence == 0 && packet.first() == Some(&QUERY) {
            let is_reader = writer.load(Ordering::Relaxed) != instance;
            packet = String::from_utf8_lossy(&packet)
                .replace("@@aurora_server_id", &format!("'orders-{instance}'"))
                .replace("@@innodb_read_only", if is_reader { "1" } else { "0" })
                .replace(
                    "information_schema.replica_host_status",
                    "aurora.replica_host_status",
                )
                .replace(
                    "SHOW GLOBAL VARIABLES WHERE variable_name IN ('aurora_version',",
                    "SELECT 'aurora_version' AS variable_name, '3.08.0' AS value UNION ALL \
                     SELECT * FROM performance_schema.global_variables WHERE variable_name IN (",
                )
                .into();
        }
        let header = (sequence | packet.len() as u32).to_le_bytes();
        server.write_all(&[&header[..], &packet].concat()).await?;
    }
}
