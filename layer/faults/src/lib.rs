//! What happens to a driver's failure on its way up: [`inject`] makes one, [`lost`] checks that the
//! adapter above passes it on, and [`census`] keeps the records that `offtrace sweep` works from.

pub mod census;
pub mod inject;
pub mod lost;
