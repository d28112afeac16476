//! The OpenCL calls that layers make for themselves.
