//! What threads share on the way of every launch. A locked instruction costs as much as a hundred others, and a cache
//! line that another core has written as much as a thousand, so these types use few of the one and none of the other.

mod brief;
mod read_mostly;
mod striped;

pub use brief::{BriefMutex, BriefMutexGuard};
pub use read_mostly::ReadMostly;
pub use striped::{Apart, Stripe, Striped};
