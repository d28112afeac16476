//! The CUDA calls that layers make for themselves.
