//! Connection slots, pools and their limits.

pub mod applications;
pub mod budget;
pub mod churn;
pub mod exhausted;
pub mod leak;
pub mod load;
pub mod missing_safety_net;
pub mod pool_oversized;
pub mod role_limits;
pub mod session_counts;
