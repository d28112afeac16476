//! Describes the stand-ins for the HIP runtime and for ROCTX to the build script.

#[path = "../../../../layer/apis/hip/src/exports.rs"]
mod exports;

use super::StandIn;
use offtrace_api::{Api, Status, hip};

/// A program asks for the version in which each function came. These reach well past today's last, 7.1.
fn versions() -> &'static [&'static str] {
    let numbers = (4..=7).flat_map(|major| (0..20).map(move |minor| &*format!("hip_{major}.{minor}").leak()));
    numbers.collect::<Vec<_>>().leak()
}

pub fn stand_ins() -> impl Iterator<Item = StandIn> {
    let runtimes = exports::RUNTIMES.map(|(soname, link)| StandIn {
        soname,
        exports: Api::Hip
            .functions()
            .map(|it| it.name())
            .chain(exports::MANGLED.map(|(_, symbol)| symbol))
            .collect(),
        versions: versions(),
        unsupported: hip::hipErrorNotSupported,
        driver_link: Some(link),
    });
    let markers = exports::MARKERS.map(|(soname, link)| StandIn {
        soname,
        exports: exports::ROCTX.into(),
        versions: &["ROCTX_4.1"],
        unsupported: Status(-1),
        driver_link: Some(link),
    });
    runtimes.into_iter().chain(markers)
}
