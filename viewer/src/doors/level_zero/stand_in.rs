//! Describes the stand-in for Level Zero's loader to the build script.

#[path = "../../../../layer/apis/level-zero/src/exports.rs"]
mod exports;

use super::StandIn;
use offtrace_api::{Api, ze};

pub fn stand_in() -> StandIn {
    StandIn {
        soname: "libze_loader.so.1",
        exports: Api::LevelZero.functions().map(|function| function.name()).collect(),
        versions: &[],
        unsupported: ze::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
        driver_link: Some(exports::LOADER_LINK),
    }
}
