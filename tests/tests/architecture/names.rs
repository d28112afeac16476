//! The code that all APIs share names no API and none of an API's functions, even in a comment.

use offtrace_api::{Api, FunctionId};
use offtrace_tests::sources;
use regex::Regex;
use std::sync::LazyLock;

/// The folders of shared code.
const SHARED: &[&str] = &[
    "layer/core/src",
    "layer/journal/src",
    "layer/trace/src",
    "layer/faults/src",
    "validators/src/model",
    "validators/src/layer",
    "validators/src/streams",
    "viewer/src/analysis",
    "viewer/src/run",
    "viewer/src/sweep",
];

/// An API or one of its companions; a short prefix as a word, or as part of an identifier; a function.
static API_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let long = "(?i:opencl|cuda|sycl|oneapi|unified runtime|cupti|nvtx|nvrtc|level.zero|roctx)";
    let short = r"(?:\b|_)(?:cl|CL|CU|ur|UR|Ur|hip|HIP|ze|ZE)(?:\b|_)|\b(?:Cl|Ur)[A-Z]";
    let function = r"\b(?:cl|cu|ur|ze|_*hip)[A-Z]|\bCU[a-z]";
    Regex::new(&format!("{long}|{short}|{function}")).unwrap()
});

/// The numbered lines that name an API. A test module is the last item of its file, and is not read.
fn naming_lines(source: &str) -> Vec<(usize, &str)> {
    let starts_tests = |(at, attribute): &(usize, &str)| {
        source[at + attribute.len()..].lines().next().is_some_and(|line| line.ends_with('{'))
    };
    let end =
        source.match_indices("#[cfg(test)]\nmod ").find(starts_tests).map_or(source.len(), |(at, _)| at);
    (1..).zip(source[..end].lines()).filter(|(_, line)| API_NAME.is_match(line)).collect()
}

/// The frozen description of version 1 journals names their functions, and so may tests.
fn is_exempt(file: &str) -> bool {
    let name = file.rsplit('/').next().unwrap_or(file);
    name == "tests.rs" || file.starts_with("layer/journal/") && name.contains("v1")
}

#[test]
fn shared_code_names_no_api() {
    let mut report = String::new();
    for file in
        SHARED.iter().flat_map(|folder| sources::under(folder, &["rs"])).filter(|file| !is_exempt(file))
    {
        for (number, line) in naming_lines(&sources::text(&file)) {
            report += &format!("\n{file}:{number}: {}", line.trim());
        }
    }
    assert!(
        report.is_empty(),
        "these lines of shared code name an API; move that knowledge to the API's own folder:{report}"
    );
}

/// A new API fails this test until the pattern knows it.
#[test]
fn the_pattern_knows_every_api_and_function() {
    let apis = Api::all().flat_map(|api| [api.name(), api.title()]);
    for name in apis.chain(FunctionId::all().map(FunctionId::name)) {
        assert!(API_NAME.is_match(name), "add `{name}` to API_NAME");
    }
}

#[test]
fn code_and_comments_are_read_and_test_modules_are_not() {
    let source = "// As in OpenCL.\nlet current = our_cursor(CURRENT);\n#[cfg(test)]\nmod tests;\nif is_ur { clFinish() }\n\
                  #[cfg(test)]\nmod more {\nApi::Cuda\n}";
    assert_eq!(Vec::from_iter(naming_lines(source).into_iter().map(|(number, _)| number)), [1, 5]);
}
