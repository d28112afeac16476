//! The `inject` layer: fails a function, always or on its Nth call, before the driver sees it.
//! Outputs stay untouched and no object is returned, as when a driver fails.

use offtrace_api::{FunctionId, Returns, Status};
use offtrace_core::{Call, Layer, Process, Settings, Verdict, message, output, settings};
use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

/// One item of `OFFTRACE_INJECT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Injection {
    /// The function; its other versions and variants fail with it.
    pub function: FunctionId,
    /// What it is to return.
    pub status: Status,
    /// Which of its calls fails, counting from 1 in each process; `None` for all.
    pub nth: Option<NonZeroU64>,
}

impl Injection {
    /// Reads `FUNCTION=STATUS[@N]`. The status is a name or a number.
    pub fn parse(text: &str) -> Result<Injection, String> {
        let (name, rest) =
            text.split_once('=').ok_or_else(|| format!("`{text}` is not FUNCTION=STATUS[@N]"))?;
        let (status, nth) =
            rest.split_once('@').map_or((rest, None), |(status, nth)| (status, Some(nth.trim())));
        let (name, status) = (name.trim(), status.trim());

        let is_named = |function: &FunctionId| {
            [function.name(), function.family()].iter().any(|known| known.eq_ignore_ascii_case(name))
        };
        let function = FunctionId::all().find(is_named).ok_or_else(|| {
            format!(
                "unknown function `{name}`{}",
                message::suggestion(name, FunctionId::all().map(FunctionId::family))
            )
        })?;
        if function.info().returns == Returns::Nothing {
            return Err(format!("{name} returns nothing, so it can't fail"));
        }
        let statuses = function.api().statuses();
        let code =
            statuses.value(status).map(|code| code as i32).or_else(|| status.parse().ok()).ok_or_else(
                || {
                    let hint = message::suggestion(status, statuses.iter().map(|(_, name)| name));
                    format!("unknown {} status `{status}`{hint}", function.api().title())
                },
            )?;
        if code == 0 {
            return Err(format!("{status} is not a failure"));
        }
        let nth =
            nth.map(|nth| nth.parse().or(Err(format!("`@{nth}` is not a call's number; they count from 1"))));
        Ok(Injection { function, status: Status(code), nth: nth.transpose()? })
    }

    /// The injections of `settings`, and a sentence for each item that isn't one.
    pub fn all_in(settings: &Settings) -> (Vec<Injection>, Vec<String>) {
        let (mut injections, mut problems) = (Vec::new(), Vec::new());
        for item in &settings.inject.0 {
            match Injection::parse(item) {
                Ok(injection) => injections.push(injection),
                Err(problem) => problems.push(format!("OFFTRACE_INJECT: {problem}")),
            }
        }
        (injections, problems)
    }

    /// Whether the injection is about `function`.
    pub fn covers(&self, function: FunctionId) -> bool {
        function.family() == self.function.family()
    }
}

impl fmt::Display for Injection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.function.api().statuses().name(self.status.0.into()) {
            Some(name) => write!(f, "{}={name}", self.function.family())?,
            None => write!(f, "{}={}", self.function.family(), self.status.0)?,
        }
        self.nth.map_or(Ok(()), |nth| write!(f, "@{nth}"))
    }
}

/// The file in a process's folder that has a line for each injection, and another once it has struck.
const LOG_FILE: &str = "injections.jsonl";

/// A sentence for each injection that struck in none of the processes with these folders.
pub fn never_fired(processes: &[PathBuf]) -> Vec<String> {
    let mut has_struck = BTreeMap::<String, bool>::new();
    for (injection, struck) in
        processes.iter().flat_map(|folder| output::read_lines::<(_, bool)>(&folder.join(LOG_FILE)))
    {
        *has_struck.entry(injection).or_default() |= struck;
    }
    let sentence = |(injection, _): (String, bool)| {
        let why = if injection.contains('@') { "made so many calls of" } else { "called" };
        format!("the injection {injection} never fired: no process {why} that function")
    };
    has_struck.into_iter().filter(|(_, struck)| !struck).map(sentence).collect()
}

struct Inject {
    process: &'static Process,
    /// Each injection, with the calls that it has seen.
    items: Vec<(Injection, AtomicU64)>,
}

/// The layer for the process's `OFFTRACE_INJECT`.
pub fn layer(process: &'static Process) -> Box<dyn Layer> {
    let (injections, problems) = Injection::all_in(process.settings);
    if !settings::is_under_run() {
        problems.iter().for_each(message::say);
    }
    let layer = Inject {
        process,
        items: injections.iter().map(|&injection| (injection, AtomicU64::new(0))).collect(),
    };
    injections.iter().for_each(|injection| layer.log(injection, false));
    Box::new(layer)
}

impl Inject {
    fn log(&self, injection: &Injection, has_struck: bool) {
        self.process.output.append_json(LOG_FILE, &(injection.to_string(), has_struck));
    }
}

impl Layer for Inject {
    fn name(&self) -> &str {
        "inject"
    }

    fn wants(&self, function: FunctionId) -> bool {
        self.items.iter().any(|(injection, _)| injection.covers(function))
    }

    fn enter(&self, call: &Call) -> Verdict {
        let mut verdict = Verdict::Proceed;
        // Every item counts every call, whichever of them fails it.
        for (injection, seen) in
            self.items.iter().rev().filter(|(injection, _)| injection.covers(call.function()))
        {
            let number = seen.fetch_add(1, Ordering::Relaxed) + 1;
            if number == injection.nth.map_or(1, NonZeroU64::get) {
                self.log(injection, true);
            }
            if injection.nth.is_none_or(|nth| nth.get() == number) {
                verdict = Verdict::Refuse(injection.status);
            }
        }
        verdict
    }

    fn closed(&self) {
        if let Some(folder) = self.process.output.process_folder().filter(|_| !settings::is_under_run()) {
            never_fired(&[folder.into()]).iter().for_each(message::show);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use offtrace_api::cuda;

    #[test]
    fn an_item_reads_back_in_its_plain_form() {
        let plain = |text| Injection::parse(text).unwrap().to_string();
        assert_eq!(
            plain(" clcreatebuffer = cl_out_of_resources @ 2"),
            "clCreateBuffer=CL_OUT_OF_RESOURCES@2"
        );
        assert_eq!(plain("cuMemAlloc_v2=2"), "cuMemAlloc=CUDA_ERROR_OUT_OF_MEMORY");
        assert_eq!(plain("clFinish=-9999"), "clFinish=-9999");
    }

    #[test]
    fn a_cuda_name_covers_its_variants_only() {
        let injection = Injection::parse("cuMemcpyHtoD=1").unwrap();
        assert!(injection.covers(cuda::id::cuMemcpyHtoD_v2_ptds));
        assert!(!injection.covers(cuda::id::cuMemcpyHtoDAsync_v2));
    }

    #[test]
    fn mistakes_are_named_with_the_nearest_match() {
        let problem = |text| Injection::parse(text).unwrap_err();
        assert_eq!(
            problem("clCreateBufer=1"),
            "unknown function `clCreateBufer`; did you mean clCreateBuffer?"
        );
        assert!(problem("clFinish=CL_OUT_OF_RESOURCE").ends_with("did you mean CL_OUT_OF_RESOURCES?"));
        assert!(problem("clFinish=CL_SUCCESS").contains("not a failure"));
        assert!(problem("clFinish=-5@0").contains("count from 1"));
        assert!(problem("clSVMFree=-5").contains("can't fail"));
        assert!(problem("clFinish").contains("FUNCTION=STATUS"));
    }
}
