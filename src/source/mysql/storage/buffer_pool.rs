//! InnoDB's buffer pool: its counters for the fast poll, and the time that a read takes for the slow connection.

use crate::sample::{BufferPool, Gap, InnodbPool, SlowSample};
use crate::source::mysql::Capabilities;
use crate::source::{Query, SlowRead, SlowReader, query};

const DATA_FILE_READS: Query = query!("mysql/slow/data_file_reads");

const INSTRUMENT: &str = "wait/io/file/innodb/innodb_data_file";
const PICOSECONDS: f64 = 1e12;

/// `counter` looks a name up in the server's status.
pub fn counters(counter: impl Fn(&'static str) -> Option<u64>) -> Option<BufferPool> {
    let innodb = || {
        Some(InnodbPool {
            free_pages: counter("Innodb_buffer_pool_pages_free")?,
            data_pages: counter("Innodb_buffer_pool_pages_data")?,
            pages_created_total: counter("Innodb_pages_created")?,
        })
    };
    Some(BufferPool {
        requests_total: counter("Innodb_buffer_pool_read_requests")?,
        pages_read_total: counter("Innodb_pages_read")?,
        size_pages: counter("Innodb_buffer_pool_pages_total"),
        page_bytes: counter("Innodb_page_size"),
        leans_on_os_cache: false,
        innodb: innodb(),
    })
}

/// The server sums over every open file to answer, which is too much for each tick.
#[derive(Default)]
pub struct ReadLatency {
    reads_and_picoseconds: Option<(u64, u64)>,
}

impl SlowRead for ReadLatency {
    async fn read(&mut self, reader: SlowReader<'_>, slow: &mut SlowSample) -> Result<(), Gap> {
        slow.read_latency_seconds = None;
        let earlier = self.reads_and_picoseconds.take();
        let rows = reader.read_one(DATA_FILE_READS).await;
        if !rows.as_ref().is_ok_and(|rows| !rows.is_empty()) {
            let capabilities = Capabilities::read_slowly(reader).await?;
            capabilities.instrument(INSTRUMENT)?;
        }
        let rows = rows?;
        let row = rows.first();
        self.reads_and_picoseconds = row.get("count_read").zip(row.get("sum_timer_read"));
        slow.read_latency_seconds = earlier
            .zip(self.reads_and_picoseconds)
            .and_then(|(earlier, latest)| mean_seconds(earlier, latest));
        Ok(())
    }
}

/// `None` if there were no reads, they were not timed, or a counter was reset.
fn mean_seconds(earlier: (u64, u64), latest: (u64, u64)) -> Option<f64> {
    let reads = latest.0.checked_sub(earlier.0)?;
    let picoseconds = latest.1.checked_sub(earlier.1)?;
    (reads > 0 && picoseconds > 0).then(|| picoseconds as f64 / reads as f64 / PICOSECONDS)
}
