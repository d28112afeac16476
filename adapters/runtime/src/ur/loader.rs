//! The loader's own functions. The runtime needs no start-up, and its layers are the stack's.

use super::answer::{answer, required, text};
use super::handles::{Handled, Id, find, find_optional, handled, publish};
use offtrace_api::ur;
use offtrace_hal::{Error, Info, Result};

/// UR's layers that the stack stands in for.
const LAYERS: [&str; 6] = [
    "UR_LAYER_FULL_VALIDATION",
    "UR_LAYER_PARAMETER_VALIDATION",
    "UR_LAYER_BOUNDS_CHECKING",
    "UR_LAYER_LEAK_CHECKING",
    "UR_LAYER_LIFETIME_VALIDATION",
    "UR_LAYER_TRACING",
];

pub struct Config {
    id: Id,
}
handled!(Config, "loader configuration", ur::UR_RESULT_ERROR_INVALID_ARGUMENT);

pub fn init(args: ur::urLoaderInit) -> Result<()> {
    find_optional::<Config>(args.hLoaderConfig).map(drop)
}

pub fn create_config(args: ur::urLoaderConfigCreate) -> Result<()> {
    publish(required(args.phLoaderConfig, "phLoaderConfig")?, Config { id: Id::new() })
}

pub fn get_config_info(args: ur::urLoaderConfigGetInfo) -> Result<()> {
    let config = find::<Config>(args.hLoaderConfig)?;
    let info = match args.propName {
        ur::UR_LOADER_CONFIG_INFO_AVAILABLE_LAYERS => Info::text(&LAYERS.join(";")),
        ur::UR_LOADER_CONFIG_INFO_REFERENCE_COUNT => Info::of(config.count()),
        query => return Err(Error::unknown_query(query)),
    };
    answer(&info, args.propSize, args.pPropValue, args.pPropSizeRet)
}

pub fn enable_layer(args: ur::urLoaderConfigEnableLayer) -> Result<()> {
    find::<Config>(args.hLoaderConfig)?;
    let name = text(args.pLayerName, "pLayerName")?;
    if !LAYERS.contains(&&*name) {
        return Err(Error::new(ur::UR_RESULT_ERROR_LAYER_NOT_PRESENT, format!("there is no layer {name}")));
    }
    Ok(())
}
