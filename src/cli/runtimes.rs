//! Runtimes of one thread each. One that shares work among threads wakes a second for every poll.

use std::io;

use tokio::runtime::{Builder, Handle, Runtime};

pub(super) fn for_this_thread() -> io::Result<Runtime> {
    Builder::new_current_thread().enable_all().build()
}

/// Its tasks wait for no work of another thread's. It ends with the process.
pub(super) fn on_new_thread(name: &str) -> io::Result<Handle> {
    let runtime = for_this_thread()?;
    let handle = runtime.handle().clone();
    let thread = std::thread::Builder::new().name(name.to_owned());
    thread.spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(handle)
}
