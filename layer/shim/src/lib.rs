//! The library that programs load: the three doors, and the assembly of the layers behind them.

mod assembly;
mod cuda;
mod exports;
mod log;
mod opencl;
mod plugin;
mod ur;
