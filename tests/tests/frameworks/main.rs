//! The hooks into allocators and frameworks, as far as a machine without a GPU can run them.

mod annotations;
mod cupy;
mod pytorch;

fn source(name: &str) -> String {
    format!("tests/programs/frameworks/{name}")
}
