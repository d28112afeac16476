//! The kinds of failure, told from a status's name, so that statuses of different APIs compare.

#[derive(Clone, Copy, PartialEq)]
enum Category {
    Unknown,
    Exhausted,
    Build,
    Unsupported,
    Device,
    Argument,
}

/// A status belongs to every row that has a fragment of its name.
const CATEGORIES: [(Category, &[&str]); 6] = [
    (Category::Unknown, &["ERROR_UNKNOWN"]),
    (
        Category::Exhausted,
        &[
            "OUT_OF_",
            "ALLOCATION_FAIL",
            "USM_SIZE",
            "BUFFER_SIZE",
            "TOO_MANY",
            "TOO_LARGE",
            "MAP_FAIL",
            "_EXCEEDED",
        ],
    ),
    (
        Category::Build,
        &[
            "BUILD",
            "COMPILE",
            "LINK",
            "PTX",
            "JIT",
            "BINARY",
            "INVALID_SOURCE",
            "ERROR_INVALID_IMAGE",
            "PROGRAM",
        ],
    ),
    (
        Category::Unsupported,
        &["SUPPORTED", "NOT_AVAILABLE", "UNAVAILABLE", "INVALID_OPERATION", "NOT_PERMITTED", "NOT_FOUND"],
    ),
    (
        Category::Device,
        &[
            "DEVICE_LOST",
            "RESET",
            "ILLEGAL",
            "LAUNCH_FAILED",
            "TIMEOUT",
            "ECC",
            "ASSERT",
            "MISALIGNED_ADDRESS",
            "EXEC_STATUS",
            "INITIALIZED",
        ],
    ),
    (
        Category::Argument,
        &["INVALID", "MISALIGNED", "MISMATCH", "OVERLAP", "NOT_FOUND", "LAUNCH_OUT_OF", "TOO_LARGE"],
    ),
];

fn categories(name: &str) -> impl Iterator<Item = Category> {
    CATEGORIES
        .iter()
        .filter(move |(_, parts)| parts.iter().any(|part| name.contains(part)))
        .map(|(category, _)| *category)
}

/// Whether the UR status called `returned` can stand for the native one. Where we can't tell the
/// kind of either, it can; "unknown" stands only for "unknown".
pub fn is_faithful(native: &str, returned: &str) -> bool {
    let is_unknown = |name| categories(name).any(|category| category == Category::Unknown);
    if is_unknown(returned) {
        return is_unknown(native);
    }
    let untold = |name| categories(name).next().is_none();
    untold(native)
        || untold(returned)
        || categories(native).any(|kind| categories(returned).any(|other| other == kind))
}

#[cfg(test)]
mod tests {
    use super::is_faithful;

    #[test]
    fn a_status_of_the_same_kind_is_faithful() {
        for (native, returned) in [
            ("CL_OUT_OF_RESOURCES", "UR_RESULT_ERROR_OUT_OF_RESOURCES"),
            ("CL_MEM_OBJECT_ALLOCATION_FAILURE", "UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY"),
            ("CL_INVALID_BUFFER_SIZE", "UR_RESULT_ERROR_INVALID_USM_SIZE"),
            ("CUDA_ERROR_INVALID_PTX", "UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE"),
            ("CUDA_ERROR_NOT_FOUND", "UR_RESULT_ERROR_INVALID_KERNEL_NAME"),
            ("CUDA_ERROR_ILLEGAL_ADDRESS", "UR_RESULT_ERROR_DEVICE_LOST"),
            ("CUDA_ERROR_UNKNOWN", "UR_RESULT_ERROR_UNKNOWN"),
            ("unknown status 77777", "UR_RESULT_ERROR_INVALID_VALUE"),
        ] {
            assert!(is_faithful(native, returned), "{native} as {returned}");
        }
    }

    #[test]
    fn unknown_and_other_kinds_are_not() {
        for (native, returned) in [
            ("CL_INVALID_GL_OBJECT", "UR_RESULT_ERROR_UNKNOWN"),
            ("unknown status 77777", "UR_RESULT_ERROR_UNKNOWN"),
            ("CL_OUT_OF_RESOURCES", "UR_RESULT_ERROR_INVALID_VALUE"),
            ("CL_INVALID_KERNEL_ARGS", "UR_RESULT_ERROR_OUT_OF_HOST_MEMORY"),
            ("CUDA_ERROR_ILLEGAL_ADDRESS", "UR_RESULT_ERROR_INVALID_VALUE"),
        ] {
            assert!(!is_faithful(native, returned), "{native} as {returned}");
        }
    }
}
