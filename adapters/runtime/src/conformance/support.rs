//! The manual's table of entry points, made from the suite's results on each adapter.

use super::checks::CHECKS;
use offtrace_api::ur::id::*;
use offtrace_api::{Api, FunctionId};
use std::collections::BTreeMap;

/// An adapter that implements a function, and its cell in the table: "yes", or a condition.
type Implementer = (&'static str, &'static str);

/// The functions that the suite can't check, since it has no kernel for them, or only one device.
const UNCHECKED: [(&[FunctionId], &[Implementer]); 3] = [
    (&[urUsmP2PEnablePeerAccessExp, urUsmP2PDisablePeerAccessExp], &[("cuda", "yes"), ("hip", "yes")]),
    (&[urProgramSetSpecializationConstants], &[("opencl", "with SPIR-V"), ("level_zero", "with SPIR-V")]),
    (
        &[
            urProgramGetGlobalVariablePointer,
            urEnqueueDeviceGlobalVariableRead,
            urEnqueueDeviceGlobalVariableWrite,
        ],
        &[("opencl", "with Intel's extension"), ("cuda", "yes"), ("level_zero", "yes"), ("hip", "yes")],
    ),
];

/// The page, given for each adapter its name and the checks that it answered with "unsupported".
pub fn support_page(adapters: &[(&str, Vec<String>)]) -> String {
    let cell = |function: FunctionId, (adapter, lacking): &(&str, Vec<String>)| {
        let has = |functions: &[FunctionId]| functions.iter().any(|other| other.name() == function.name());
        if let Some((_, where_it_works)) = UNCHECKED.iter().find(|(functions, _)| has(functions)) {
            return where_it_works
                .iter()
                .find(|(name, _)| name == adapter)
                .map_or("no", |(_, answer)| answer);
        }
        let check = CHECKS.iter().find(|check| check.optional.is_some_and(has));
        if check.is_some_and(|check| lacking.iter().any(|name| name == check.name)) { "no" } else { "yes" }
    };
    let functions: BTreeMap<&str, FunctionId> =
        Api::Ur.functions().map(|function| (function.name(), function)).collect();
    let (implemented, absent): (Vec<_>, Vec<_>) =
        functions.into_values().partition(|&it| crate::ur::is_implemented(it));

    let mut page = String::from(
        "# UR entry points by adapter\n\n\
         Generated from the runtime's table of entry points and the results of the conformance suite; a test\n\
         fails when it is out of date. It covers oneAPI 2025.3 and 2026. The `opencl` column is PoCL;\n\
         other drivers may have more. Whatever is not supported returns `UR_RESULT_ERROR_UNSUPPORTED_FEATURE`.\n\n| Entry point |",
    );
    page.extend(adapters.iter().map(|(name, _)| format!(" `{name}` |")));
    page += &format!("\n| --- |{}\n", " --- |".repeat(adapters.len()));
    for function in implemented {
        let cells: String =
            adapters.iter().map(|adapter| format!(" {} |", cell(function, adapter))).collect();
        page += &format!("| `{}` |{cells}\n", function.name());
    }
    page += "\n## Supported by no adapter\n\n";
    page.extend(absent.iter().map(|function| format!("- `{}`\n", function.name())));
    page
}
