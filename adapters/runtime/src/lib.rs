//! The offload runtime: the Unified Runtime API and a safe Rust API over the adapters.
