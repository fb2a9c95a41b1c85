//! The list of diagnoses: each kind of finding, and where in `diagnosis` it is declared.

/// The order decides only which of two findings of one level is shown first.
macro_rules! each_kind {
    ($apply:ident) => {
        $apply! {
            TargetDown: availability::target_down::DIAGNOSIS,
            CommitsStalled: replication::commits_stalled::DIAGNOSIS,
            LockCycle: locks::cycle::DIAGNOSIS,
            MetadataLockQueue: locks::queue::METADATA,
            RowLockQueue: locks::queue::ROW,
            AdvisoryLockQueue: locks::queue::ADVISORY,
            BlockingDdl: locks::blocking_ddl::DIAGNOSIS,
            WideLock: locks::wide_lock::DIAGNOSIS,
            MetadataDeadlockRisk: locks::metadata_deadlock_risk::DIAGNOSIS,
            MetadataDeadlock: locks::metadata_deadlock::DIAGNOSIS,
            Deadlock: locks::deadlock::DIAGNOSIS,
            ConnectionsExhausted: connections::exhausted::DIAGNOSIS,
            PoolerQueue: pooler::queue::DIAGNOSIS,
            ReplicationBroken: replication::broken::DIAGNOSIS,
            ReplicationLag: replication::lag::DIAGNOSIS,
            WalRetained: replication::wal_retained::DIAGNOSIS,
            Wraparound: limits::wraparound::DIAGNOSIS,
            IdsRunningOut: limits::ids::DIAGNOSIS,
            IdleInTransaction: transactions::age::IDLE,
            LongTransaction: transactions::age::LONG,
            PurgeBlocked: storage::purge_blocked::DIAGNOSIS,
            VacuumBlocked: storage::vacuum_blocked::DIAGNOSIS,
            BufferPoolThrashing: storage::thrashing::DIAGNOSIS,
            TempSpill: storage::temp_spill::DIAGNOSIS,
            LoadSpike: activity::load_spike::DIAGNOSIS,
            QueryDrift: statements::query_drift::DIAGNOSIS,
            PooledSessionState: pooler::session_state::DIAGNOSIS,
            ConnectionLeak: connections::leak::DIAGNOSIS,
            PoolOversized: connections::pool_oversized::DIAGNOSIS,
            ConnectionChurn: connections::churn::DIAGNOSIS,
            ConnectionBudgetExceeded: connections::budget::DIAGNOSIS,
            InvalidIndex: storage::invalid_index::DIAGNOSIS,
            UnusedIndex: storage::unused_index::DIAGNOSIS,
            BlindSpot: availability::blind_spot::DIAGNOSIS,
            MissingSafetyNet: connections::missing_safety_net::DIAGNOSIS,
        }
    };
}
pub(crate) use each_kind;
