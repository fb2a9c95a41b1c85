//! Macros that turn one async function into one test for each server.

/// `drill!(name, servers)` runs `async fn name(server: &Server)` on a pooled server of each kind, as the tests
/// `name::postgres_18`, `name::mysql_8_4` and so on.
///
/// `servers` is one of these, or several in brackets, such as `[postgres_18, mysql_8_plus]`:
///
/// | List | Servers |
/// |---|---|
/// | `all` | all seven |
/// | `both_engines` | `postgres_18`, `mysql_8_4` |
/// | `postgres` | `postgres_18`, `postgres_13` |
/// | `mysql_8_plus` | `mysql_8_0`, `mysql_8_4`, `mysql_9_6` |
/// | `mysql_family` | those, `mysql_5_7`, `mariadb` |
/// | `mariadb_11_8` | itself; it is in no list |
/// | `other_versions` | PostgreSQL 14 to 17, MySQL 8.0.22 and 9.0; they are in no list |
///
/// See [`Lease`](super::Lease) for what a drill may do to a pooled server.
macro_rules! drill {
    ($name:ident, $servers:tt) => {
        mod $name {
            async fn run(kind: $crate::harness::Kind) {
                let lease = $crate::harness::Lease::take(kind).await;
                super::$name(&lease).await;
            }
            $crate::harness::for_each_kind!($servers);
        }
    };
}

/// Like [`drill!`], for an `async fn name(kind: Kind)` that starts its own servers.
macro_rules! drill_by_kind {
    ($name:ident, $servers:tt) => {
        mod $name {
            use super::$name as run;
            $crate::harness::for_each_kind!($servers);
        }
    };
}

macro_rules! for_each_kind {
    ([$($servers:tt),+]) => { $($crate::harness::for_each_kind!($servers);)+ };
    (all) => { $crate::harness::for_each_kind!([postgres, mysql_family]); };
    (both_engines) => { $crate::harness::for_each_kind!([postgres_18, mysql_8_4]); };
    (postgres) => { $crate::harness::for_each_kind!([postgres_18, postgres_13]); };
    (mysql_family) => { $crate::harness::for_each_kind!([mysql_5_7, mysql_8_plus, mariadb]); };
    (mysql_8_plus) => { $crate::harness::for_each_kind!([mysql_8_0, mysql_8_4, mysql_9_6]); };
    (postgres_18) => { $crate::harness::for_each_kind!(postgres_18 = Postgres18); };
    (postgres_13) => { $crate::harness::for_each_kind!(postgres_13 = Postgres13); };
    (mysql_5_7) => { $crate::harness::for_each_kind!(mysql_5_7 = Mysql57); };
    (mysql_8_0) => { $crate::harness::for_each_kind!(mysql_8_0 = Mysql80); };
    (mysql_8_4) => { $crate::harness::for_each_kind!(mysql_8_4 = Mysql84); };
    (mysql_9_6) => { $crate::harness::for_each_kind!(mysql_9_6 = Mysql96); };
    (mariadb) => { $crate::harness::for_each_kind!(mariadb = Mariadb); };
    (mariadb_11_8) => { $crate::harness::for_each_kind!(mariadb_11_8 = Mariadb118); };
    (other_versions) => {
        $crate::harness::for_each_kind!(postgres_14 = Postgres14);
        $crate::harness::for_each_kind!(postgres_15 = Postgres15);
        $crate::harness::for_each_kind!(postgres_16 = Postgres16);
        $crate::harness::for_each_kind!(postgres_17 = Postgres17);
        $crate::harness::for_each_kind!(mysql_8_0_22 = Mysql8022);
        $crate::harness::for_each_kind!(mysql_9_0 = Mysql90);
    };
    ($test:ident = $kind:ident) => {
        #[test]
        fn $test() {
            $crate::harness::block_on(run($crate::harness::Kind::$kind));
        }
    };
}

pub(crate) use {drill, drill_by_kind, for_each_kind};

/// Runs `future` on a runtime of its own, whose end closes every connection that the future left open.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
        .expect("start a runtime")
        .block_on(future)
}
