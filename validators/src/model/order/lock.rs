//! The lock of one API's order, which every command takes for a fraction of a microsecond.

use super::Order;
use parking_lot::{Mutex, MutexGuard};

/// How often a thread looks at a held lock before it sleeps: for about as long as sleeping and waking would take.
const SPINS: usize = 1000;

/// A mutex that spins for longer than the crate's own, which soon yields the processor. Threads that launch side by
/// side would otherwise spend more time in the scheduler than in the driver.
#[derive(Default)]
#[repr(align(128))]
pub(in crate::model) struct OrderLock(Mutex<Order>);

impl OrderLock {
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, Order> {
        self.0.try_lock().unwrap_or_else(|| self.contend())
    }

    #[cold]
    fn contend(&self) -> MutexGuard<'_, Order> {
        let attempt = |_| {
            std::hint::spin_loop();
            self.0.try_lock()
        };
        (0..SPINS).find_map(attempt).unwrap_or_else(|| self.0.lock())
    }
}

impl std::ops::Deref for OrderLock {
    type Target = Mutex<Order>;

    fn deref(&self) -> &Mutex<Order> {
        &self.0
    }
}
