//! The model on its own, driven by the tests' own handlers or by effects, with no API's rules in between.

mod backlogs;
mod described;
mod guards;
mod heap;
mod objects;
mod reachability;
mod recordings;
mod scale;
mod session;
mod streams;
