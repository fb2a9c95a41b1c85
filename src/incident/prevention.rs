//! What keeps each kind of incident from happening again. A finding's remedy is for while it lasts.

use crate::report::Kind;

pub fn prevention(kind: Kind) -> &'static str {
    match kind {
        Kind::TargetDown => {
            "Compare the server's log with the times above. If logins were refused for want of slots, \
             size the pools so that some stay free."
        }
        Kind::MetadataLockQueue => {
            "Give migrations a lock time-out of a second or two and a retry, and run dbtriage preflight \
             before each. Find the code that kept the root's transaction open, and have it commit sooner."
        }
        Kind::LockCycle => {
            "Give migrations a short lock time-out, so that a cycle which the server cannot detect ends \
             by itself. Leave deadlock detection on."
        }
        Kind::RowLockQueue => {
            "Make no call to another service inside a transaction, and change contended rows just before \
             the commit. A lock time-out keeps the waiters from using up their pools."
        }
        Kind::AdvisoryLockQueue => {
            "Release the lock on every path, errors included, and ask for it with a time limit."
        }
        Kind::BlockingDdl => {
            "Check migrations with dbtriage preflight, which names the form of each statement that lets \
             writes go on."
        }
        Kind::WideLock => {
            "Index the columns that writes search by, and split bulk writes into small transactions."
        }
        Kind::MetadataDeadlockRisk | Kind::MetadataDeadlock => {
            "Drop foreign keys before their table, one to a statement, while no transaction is open on \
             the parents."
        }
        Kind::Deadlock => {
            "Take locks in one order everywhere, and have clients retry a transaction that lost a deadlock."
        }
        Kind::IdleInTransaction => {
            "Fix the code that leaves its transaction open; the last statement points to it. Have the \
             server end such sessions after a time limit."
        }
        Kind::LongTransaction => {
            "Split the work into short transactions, and limit how long a statement may run."
        }
        Kind::QueryDrift => {
            "Keep the tables' statistics fresh, and check the plans of frequent statements when an index \
             or the data changes."
        }
        _ => {
            "Make the change above lasting: put it in the configuration or the code that it concerns."
        }
    }
}
