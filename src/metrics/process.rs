//! The `process_*` series that every Prometheus client has. They come from Linux's `/proc`, and are absent without it.

use std::fs;
use std::sync::LazyLock;

use rlimit::Resource;

use super::exposition::{Exposition, Series};
use crate::report::{Metric, MetricType};

/// Linux reports times in these, whatever its own tick is.
const TICKS_PER_SECOND: f64 = 100.0;

/// Fields of `stat`, numbered as in proc(5).
const USER_TICKS: usize = 14;
const SYSTEM_TICKS: usize = 15;
const START_TICKS: usize = 22;

static BOOT_SECONDS: LazyLock<Option<f64>> =
    LazyLock::new(|| after("btime", &fs::read_to_string("/proc/stat").ok()?));

pub fn render_process() -> String {
    let [stat, status] = ["/proc/self/stat", "/proc/self/status"]
        .map(|path| fs::read_to_string(path).unwrap_or_default());
    // The name before the third field may hold spaces.
    let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ');
    let ticks = |field: usize| fields.clone().nth(field - 3)?.parse::<f64>().ok();
    let bytes = |name| Some(after(name, &status)? * 1024.0);
    let limit = |resource: Resource| Some(resource.get().ok()?.0 as f64);
    let cpu = (ticks(USER_TICKS).zip(ticks(SYSTEM_TICKS)))
        .map(|(user, system)| (user + system) / TICKS_PER_SECOND);
    let started =
        (BOOT_SECONDS.zip(ticks(START_TICKS))).map(|(boot, start)| boot + start / TICKS_PER_SECOND);
    // Less the one that lists them.
    let open = (fs::read_dir("/proc/self/fd").ok()).map(|all| all.count().saturating_sub(1) as f64);

    let mut series = Series::new("");
    for (name, help, value) in [
        ("cpu_seconds_total", "CPU time used.", cpu),
        ("start_time_seconds", "When the process started.", started),
        ("resident_memory_bytes", "Memory in RAM.", bytes("VmRSS:")),
        (
            "virtual_memory_bytes",
            "Address space in use.",
            bytes("VmSize:"),
        ),
        (
            "virtual_memory_max_bytes",
            "The limit on address space.",
            limit(Resource::AS),
        ),
        ("open_fds", "Open files and sockets.", open),
        (
            "max_fds",
            "The limit on open files and sockets.",
            limit(Resource::NOFILE),
        ),
    ] {
        let kind = match name.ends_with("_total") {
            true => MetricType::Counter,
            false => MetricType::Gauge,
        };
        series.add(
            &Metric {
                prefix: "process_",
                name,
                kind,
                labels: &[],
                help,
            },
            &[],
            value,
        );
    }
    let mut exposition = Exposition::default();
    exposition.add(None, series);
    exposition.into_text()
}

/// The number on the line that begins with `name`.
fn after(name: &str, text: &str) -> Option<f64> {
    let rest = text.lines().find_map(|line| line.strip_prefix(name))?;
    rest.split_whitespace().next()?.parse().ok()
}
