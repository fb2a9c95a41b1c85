//! CPU time, as the kernel counts it.

use std::fs;
use std::path::Path;

use super::Server;

const MILLISECONDS_PER_TICK: f64 = 10.0;

/// Fields of `stat`, numbered as in proc(5). Each is a user time, and the next one its system time.
const OWN_TICKS: usize = 14;
const ENDED_CHILDREN_TICKS: usize = 16;

/// Empty if the thread has ended meanwhile.
fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

/// Of the living threads whose names are `wanted`.
fn threads_cpu_ms(pid: &str, wanted: impl Fn(&str) -> bool) -> f64 {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter();
    (threads.flatten().flatten())
        .filter(|thread| wanted(read(thread.path().join("comm")).trim()))
        .filter_map(|thread| {
            let schedule = read(thread.path().join("schedstat"));
            schedule.split(' ').next()?.parse::<f64>().ok()
        })
        .sum::<f64>()
        / 1e6
}

fn ticks_ms(folder: &str, field: usize) -> f64 {
    let stat = read(format!("/proc/{folder}/stat"));
    // The name before the third field may hold spaces.
    let from_third = stat.rsplit(") ").next().unwrap().split(' ');
    let ticks = from_third.skip(field - 3).take(2);
    ticks
        .map(|ticks| ticks.parse::<f64>().unwrap())
        .sum::<f64>()
        * MILLISECONDS_PER_TICK
}

fn children(pid: &str) -> Vec<String> {
    let pids = read(format!("/proc/{pid}/task/{pid}/children"));
    pids.split_whitespace().map(str::to_owned).collect()
}

pub fn thread_cpu_ms(thread_id: &str) -> f64 {
    ticks_ms(&format!("{thread_id}/task/{thread_id}"), OWN_TICKS)
}

/// Only the coarse count includes threads that have ended, and only the fine one is exact. Each is a lower bound.
pub fn process_cpu_ms(pid: u32) -> f64 {
    let pid = pid.to_string();
    threads_cpu_ms(&pid, |_| true).max(ticks_ms(&pid, OWN_TICKS))
}

/// Of all of a server's processes, living and ended.
pub fn server_cpu_ms(server: &Server) -> f64 {
    let pid = server.process().id().to_string();
    let living = children(&pid).into_iter().chain([pid.clone()]);
    living.map(|pid| ticks_ms(&pid, OWN_TICKS)).sum::<f64>() + ticks_ms(&pid, ENDED_CHILDREN_TICKS)
}

/// Spent on clients: by MySQL's connection threads, or by the postmaster and its backends, living and ended.
pub fn clients_cpu_ms(server: &Server) -> f64 {
    let pid = server.process().id().to_string();
    if !server.kind().is_postgres() {
        return threads_cpu_ms(&pid, |name| name == "connection");
    }
    let is_backend = |child: &String| read(format!("/proc/{child}/cmdline")).contains("127.0.0.1(");
    let living = (children(&pid).into_iter().filter(is_backend)).chain([pid.clone()]);
    living
        .map(|pid| threads_cpu_ms(&pid, |_| true))
        .sum::<f64>()
        + ticks_ms(&pid, ENDED_CHILDREN_TICKS)
}

/// The processes or threads that serve the monitor's connections, the oldest first.
pub async fn monitor_threads(server: &Server) -> Vec<String> {
    let list = server.pick(
        "SELECT pid FROM pg_stat_activity WHERE usename = 'dbtriage' ORDER BY backend_start",
        "SELECT thread_os_id FROM performance_schema.threads WHERE processlist_user = 'dbtriage' ORDER BY processlist_id",
    );
    server.run(list).await.into_iter().flatten().collect()
}

/// Of threads that must still be there.
pub fn exact_cpu_ms(thread_ids: &[String]) -> f64 {
    let nanoseconds = |id: &String| {
        let schedule = read(format!("/proc/{id}/task/{id}/schedstat"));
        schedule
            .split(' ')
            .next()
            .unwrap()
            .parse::<f64>()
            .expect("a living thread")
    };
    thread_ids.iter().map(nanoseconds).sum::<f64>() / 1e6
}
