//! The names that the stand-in for Level Zero's loader shares with the door.
//! The command's build script reads this file too.

/// The link to the installed loader, which the stand-in depends on.
pub const LOADER_LINK: &str = "libofftrace-level-zero-loader.so";
