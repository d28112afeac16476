//! The model on its own, driven by effects with no API's rules in between.

mod objects;
mod reachability;
mod scale;
mod session;
mod streams;
