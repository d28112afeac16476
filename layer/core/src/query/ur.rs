//! The UR calls that layers make for themselves.
