//! Links the shim so that it binds to its own functions and is never unloaded.

fn main() {
    // The exit handlers, and every pointer handed to a loader, outlive any `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // Adapters and other layers export the same names as we do.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic-functions");
}
