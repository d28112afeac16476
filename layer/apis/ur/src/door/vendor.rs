//! `vendor`: the adapters that the program's loader would have found, had we not been forced on it.

use super::library::Library;
use super::private_loader::{self, SEARCH_PATH, USERS_FORCE_LOAD};
use super::release::Release;
use offtrace_core::message;
use std::path::{Path, PathBuf};

/// Each adapter's name and its backend in `ONEAPI_DEVICE_SELECTOR`, in the loader's order.
const ADAPTERS: [(&str, &str); 7] = [
    ("cuda", "cuda"),
    ("hip", "hip"),
    ("level_zero", "level_zero"),
    ("level_zero_v2", "level_zero"),
    ("native_cpu", "native_cpu"),
    ("offload", "offload"),
    ("opencl", "opencl"),
];

/// Loads the vendor's adapters. `loader` is the file that holds the program's loader, if it has one.
/// Only an adapter that the user has forced gives an error when it doesn't load.
pub fn libraries(release: Option<Release>, loader: Option<&Path>) -> Vec<Result<Library, String>> {
    if std::env::var_os(USERS_FORCE_LOAD).is_some_and(|list| !list.is_empty()) {
        return paths_in(USERS_FORCE_LOAD).iter().map(|path| Library::open(path, 0)).collect();
    }
    // From 2026 on the OpenCL adapter exists only inside the loader.
    if let (Some(Release::V2026), Some(loader)) = (release, loader) {
        match private_loader::open(loader) {
            Ok(library) => return vec![Ok(library)],
            Err(why) => message::say(format!("the vendor's built-in UR adapters are out of reach: {why}")),
        }
    }
    let selector = std::env::var("ONEAPI_DEVICE_SELECTOR").unwrap_or_default();
    let selected = ADAPTERS.iter().filter(|(_, backend)| may_select(&selector, backend));
    private_loader::as_if_unforced(|| selected.filter_map(|(name, _)| find(name, loader)).map(Ok).collect())
}

/// Loads the adapter called `name`. One that doesn't load is the normal sign of a machine without that
/// kind of device.
pub fn find(name: &str, loader: Option<&Path>) -> Option<Library> {
    let mut folders = paths_in(SEARCH_PATH);
    // The empty folder is the dynamic linker's own search.
    folders.push(PathBuf::new());
    folders.extend(loader.and_then(Path::parent).map(PathBuf::from));
    let file = format!("libur_adapter_{name}.so.0");
    folders.iter().find_map(|folder| Library::open(&folder.join(&file), 0).ok())
}

fn paths_in(variable: &str) -> Vec<PathBuf> {
    let list = std::env::var(variable).unwrap_or_default();
    list.split(',')
        .map(|path| path.trim_matches(['"', '\'']))
        .filter(|path| !path.is_empty())
        .map(Into::into)
        .collect()
}

/// Whether the selector leaves `backend` any device. Like the loader, we don't start the drivers of
/// the others. SYCL itself picks the devices, and reports a malformed selector.
fn may_select(selector: &str, backend: &str) -> bool {
    let selector = selector.to_lowercase();
    let terms = || selector.split(';').filter_map(|term| term.trim().split_once(':'));
    let mut accepted = terms().map(|(name, _)| name).filter(|name| !name.starts_with('!')).peekable();
    let discarded = terms().any(|(name, devices)| name.strip_prefix('!') == Some(backend) && devices == "*");
    !discarded && (accepted.peek().is_none() || accepted.any(|name| name == "*" || name == backend))
}

#[cfg(test)]
mod tests {
    use super::may_select;

    #[test]
    fn a_backend_is_skipped_only_where_the_selector_leaves_it_nothing() {
        for selector in ["", "*:cpu", "cuda:0;OpenCL:gpu", "!cuda:*", "!opencl:gpu", "nonsense"] {
            assert!(may_select(selector, "opencl"), "{selector}");
        }
        for selector in ["cuda:*", "!opencl:*", "*:*;!opencl:*"] {
            assert!(!may_select(selector, "opencl"), "{selector}");
        }
    }
}
