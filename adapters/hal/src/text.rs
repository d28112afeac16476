//! Text for a driver's C functions.

use crate::{Error, Result, ur};
use std::ffi::CString;

/// `text` as a C string. A NUL inside it is an invalid value.
pub fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|error| Error::new(ur::UR_RESULT_ERROR_INVALID_VALUE, error.to_string()))
}
