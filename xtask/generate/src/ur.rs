//! The Unified Runtime: oneAPI 2026's declarations, plus what 2025.3 has besides or differently.

use crate::emit::{self, Catalogue, Facts, Symbol};
use crate::header::Header;
use crate::reach::{self, Rule::*};
use anyhow::{Context, Result};
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

const REACHES: reach::Rules = &[
    (&["phAdapters", "phPlatforms", "phDevices"], Counted(&["NumEntries", "DeviceCount", "numDevices"])),
    (&["phSubDevices"], Counted(&["NumDevices"])),
    (&["pBinaries"], Counted(&["NumBinaries"])),
    (&["pLengths", "ppBinaries"], Counted(&["numDevices"])),
    (&["phPrograms", "pSpecConstants"], Counted(&["count"])),
    (&["phEventWaitList"], Counted(&["numEventsInWaitList", "numEvents"])),
    (&["pSyncPointWaitList"], Counted(&["numSyncPointsInWaitList"])),
    (
        &["pGlobalWorkOffset", "pGlobalWorkSize", "pLocalWorkSize", "pSuggestedLocalWorkSize"],
        Counted(&["workDim", "numWorkDim"]),
    ),
    (&["pArgs"], Counted(&["numArgs"])),
    (&["launchPropList"], Counted(&["numPropsInLaunchPropList"])),
    (&["phKernelAlternatives"], Counted(&["numKernelAlternatives"])),
    (&["pUpdateKernelLaunch"], Counted(&["numKernelUpdates"])),
    (&["phMemList"], Counted(&["numMemsInMemList"])),
    (&["pPropValue"], Counted(&["propSize"])),
    (&["pIL"], Counted(&["length"])),
    (&["pPattern"], Counted(&["patternSize"])),
    (&["pArgValue"], Counted(&["argSize"])),
    (&["urEnqueueMemBufferRead.pDst", "urEnqueueMemBufferWrite.pSrc"], Counted(&["size"])),
];

const FACTS: Facts = Facts {
    module: "ur",
    constant: "Ur",
    name: "ur",
    title: "UR",
    status_type: "ur_result_t",
    unsupported: "UR_RESULT_ERROR_UNSUPPORTED_FEATURE",
    exhausted: "UR_RESULT_ERROR_OUT_OF_RESOURCES",
    has_adapters: true,
    queue_noun: "queue",
    category: "ur",
    loaders: &["libur_loader"],
    headers: &["/include/sycl/"],
    inline_namespaces: &[("sycl::_V1::", "sycl::")],
    reaches: REACHES,
};

pub fn generate(headers: &Path, catalogue: &mut Catalogue) -> Result<String> {
    let (new_folder, old_folder) = (headers.join("ur-2026"), headers.join("ur-2025"));
    let mut new = parse(&new_folder, "unified-runtime/ur_api.h")?;
    let old = parse(&old_folder, "ur_api.h")?;

    let mut changed = String::new();
    merge(&mut new.aliases, &old.aliases, |alias| &alias.0, emit::alias, &mut changed);
    merge(&mut new.constants, &old.constants, |c| &c.name, |c| emit::constant(&old, c), &mut changed);
    merge(
        &mut new.records,
        &old.records,
        |record| &record.name,
        |record| emit::record(&old, record),
        &mut changed,
    );
    catalogue.add_enums(&new);

    let mut text = format!("{}{}", emit::PRELUDE, emit::declarations(&new));
    let mut symbols = Vec::new();
    for function in &new.functions {
        text += &emit::view(function, &new, catalogue.next_id() + symbols.len());
        symbols.push(Symbol::plain(function, &new, function.name.clone()));
    }
    let mut old_ids = HashMap::new();
    for function in &old.functions {
        let name = &function.name;
        let view = emit::view(function, &old, catalogue.next_id() + symbols.len());
        let types = |f: &crate::header::Function| f.params.iter().map(|p| p.1.clone()).collect::<Vec<_>>();
        match new.functions.iter().find(|other| other.name == *name) {
            Some(same) if types(same) == types(function) => {}
            Some(_) => {
                changed += &view;
                old_ids.insert(name.clone(), format!("v2025_{name}"));
                symbols.push(Symbol::plain(function, &old, format!("v2025::{name}")));
            }
            None => {
                text += &view;
                symbols.push(Symbol::plain(function, &old, name.clone()));
            }
        }
    }
    text += &format!("pub mod v2025 {{\npub use super::*;\n{changed}}}\n");
    text += &catalogue.add_functions(FACTS, &symbols);

    text +=
        &statuses(&[&new_folder.join("unified-runtime/ur_api.h"), &old_folder.join("ur_api.h")], &symbols)?;

    let owners = table_owners(&new_folder)?;
    text += &tables("2026", &new_folder.join("unified-runtime/ur_api_funcs.def"), &owners, &HashMap::new())?;
    text += &tables("2025", &old_folder.join("ur_api_funcs.def"), &owners, &old_ids)?;
    Ok(text)
}

fn parse(folder: &Path, file: &str) -> Result<Header> {
    let mut header = Header::parse(
        &format!("#include <stdbool.h>\n#include <{file}>\n"),
        &[folder.into()],
        "ur[A-Z].*|ur_.*|UR_.*",
    )?;
    // The `*_params_t` structs serve UR's own tracing; our argument views take their place.
    header.records.retain(|record| !record.name.ends_with("_params_t"));
    header.use_as_status("ur_result_t");
    Ok(header)
}

/// Adds to `new` what only `old` has, and to `changed` the old form of what both have differently.
fn merge<T: Clone + PartialEq>(
    new: &mut Vec<T>,
    old: &[T],
    name: impl Fn(&T) -> &String,
    emit: impl Fn(&T) -> String,
    changed: &mut String,
) {
    for item in old {
        match new.iter().find(|other| name(other) == name(item)) {
            Some(same) if same == item => {}
            Some(_) => *changed += &emit(item),
            None => new.push(item.clone()),
        }
    }
}

/// The failures that the specification names for each function, from the list of `@returns` before its declaration.
fn statuses(headers: &[&Path], symbols: &[Symbol]) -> Result<String> {
    let mut named: HashMap<String, Vec<String>> = HashMap::new();
    for header in headers {
        let text = std::fs::read_to_string(header)?;
        for entry in text.split("/// @returns").skip(1) {
            let Some((list, declaration)) = entry.split_once("UR_APICALL") else { continue };
            let name = declaration.split('(').next().unwrap_or_default().trim();
            let failures = list.lines().filter_map(|line| line.strip_prefix("///     - ::"));
            let failures = failures.filter_map(|line| line.split_whitespace().next());
            let failures = failures.filter(|status| status.starts_with("UR_RESULT_ERROR_"));
            named.entry(name.into()).or_insert_with(|| failures.map(Into::into).collect());
        }
    }
    let row = |symbol: &Symbol| {
        format!(
            "    &[{}],\n",
            named.get(&symbol.function.name).map_or(String::new(), |list| list.join(", "))
        )
    };
    Ok(format!(
        "pub static FAILURES: [&[Status]; COUNT] = [\n{}];\n",
        symbols.iter().map(row).collect::<String>()
    ))
}

/// The table of each function, from 2026's `ur_ddi.h`. 2025.3 ships no such header.
fn table_owners(folder: &Path) -> Result<BTreeMap<String, String>> {
    let ddi = Header::parse(
        "#include <stdbool.h>\n#include <unified-runtime/ur_ddi.h>\n",
        &[folder.into()],
        "ur_dditable_t",
    )?;
    let record = |name: &str| ddi.records.iter().find(|record| record.name == name).context("no UR table");
    let mut owners = BTreeMap::new();
    for (table, ty) in &record("ur_dditable_t")?.fields {
        let crate::header::Type::Named(ty) = ty else { continue };
        for (_, entry) in &record(ty)?.fields {
            if let crate::header::Type::Named(entry) = entry {
                let function = entry.trim_end_matches("_t").replace("ur_pfn", "ur");
                owners.insert(function, table.clone());
            }
        }
    }
    Ok(owners)
}

/// `ur_api_funcs.def` lists the functions in the order of the tables, then the loader's own.
fn tables(
    release: &str,
    list: &Path,
    owners: &BTreeMap<String, String>,
    renamed: &HashMap<String, String>,
) -> Result<String> {
    let mut tables: Vec<(String, Vec<String>)> = Vec::new();
    for line in std::fs::read_to_string(list)?.lines() {
        let Some(name) = line.strip_prefix("_UR_API(").and_then(|rest| rest.strip_suffix(')')) else {
            continue;
        };
        let table = match owners.get(name) {
            Some(table) => table.as_str(),
            None if name.starts_with("urKernelSetArg") => "Kernel",
            None if name == "urEnqueueKernelLaunch" => "Enqueue",
            None => continue,
        };
        let id = format!("id::{}", renamed.get(name).map_or(name, String::as_str));
        match tables.last_mut() {
            Some((last, ids)) if last == table => ids.push(id),
            _ => tables.push((table.into(), vec![id])),
        }
    }
    let rows: String = tables
        .iter()
        .map(|(table, ids)| format!("    (\"urGet{table}ProcAddrTable\", &[{}]),\n", ids.join(", ")))
        .collect();
    Ok(format!("pub static TABLES_{release}: &[(&str, &[FunctionId])] = &[\n{rows}];\n"))
}
