//! Builds the checked copy of a kernel for a device, and keeps it while its context lives.

use super::builds::recipe_of;
use super::source::{self, Form, form_for};
use crate::model::{BuiltCopies, Cx, KernelName, Obj};
use crate::opencl::State;
use crate::opencl::check::{Rules, driver};
use crate::opencl::recipe::{Part, Recipe};
use offtrace_api::{Api, Handle, cl};
use offtrace_api_opencl::compiler::{Compiler, HOW_TO_INSTALL};
use offtrace_api_opencl::query::{BuildFailure, Module, OwnProgram, Subject};
use offtrace_kernels::{Checked, Unchecked, spirv};
use std::ffi::CString;
use std::sync::Arc;

/// A kernel's checked copy, built for one device.
pub struct CheckedCopy {
    pub program: OwnProgram,
    pub checked: Arc<Checked>,
    /// The OpenCL C that the copy was made from; empty for SPIR-V.
    pub source: Arc<str>,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Key {
    recipe: u128,
    symbol: KernelName,
    context: Handle,
    device: Handle,
}

pub type Copies = BuiltCopies<Key, CheckedCopy>;

fn copies(cx: &Cx) -> &'static Copies {
    &cx.state::<State>().checks.copies
}

pub fn register(rules: &mut Rules) {
    // A copy's program would keep its context alive. This handler runs once the model has noted the release.
    rules.table.on(|cx, args: cl::clReleaseContext| {
        if cx.find(args.context).is_none_or(|context| context.references() == 0) {
            copies(cx).forget(|key| key.context == args.context);
        }
        Ok(())
    });
}

/// The copy of the kernel `symbol` of `program`, for `device`. An error is a reason for the summary.
pub fn find(
    cx: &Cx,
    program: Option<&Obj>,
    symbol: KernelName,
    device: Handle,
) -> Result<Arc<CheckedCopy>, String> {
    let context =
        program.and_then(|program| program.context.as_ref()).filter(|context| context.references() > 0);
    let context = context.ok_or("its context is released, or was made unseen")?.handle;
    let recipe = recipe_of(program);
    let key = Key { recipe: recipe.key, symbol, context, device };
    copies(cx).find(key, |key| build(cx, &recipe, key))
}

fn build(cx: &Cx, recipe: &Recipe, key: &Key) -> Result<CheckedCopy, String> {
    if recipe.parts.is_empty() {
        return Err("its program was loaded from a binary whose source we have not seen".into());
    }
    let form = form_for(cx, key.device)?;
    let module_of =
        |part: &Part| part.module.clone().unwrap_or_else(|| source::compile(cx, part, &[], key.device));
    let modules = recipe.parts.iter().map(module_of).collect::<Result<Vec<_>, _>>()?;
    let missing = Err(Unchecked::Missing.to_string());
    let mut copies = modules.iter().map(|module| rewrite(cx, module, key, form)).enumerate();
    let (home, checked) = copies.find(|(_, copy)| *copy != missing).unwrap_or((0, missing.clone()));
    let (mut checked, part) = (checked?, &recipe.parts[home]);
    let code = std::mem::take(&mut checked.code);

    let text = |text: String| CString::new(text).unwrap_or_default();
    let options_of = |part: &Part| {
        if part.source.is_empty() { part.options.clone() } else { source::driver_options(&part.options) }
    };
    let built = if form == Form::Spir {
        let options = text(format!("-x spir -spir-std=1.2 {}", options_of(part)));
        driver(cx).build_binary(key.context, key.device, &code, &options)
    } else {
        let options = Vec::from_iter(recipe.parts.iter().map(|part| text(options_of(part))));
        let module = |(index, part): (usize, &'_ Part)| {
            (if index == home { &code[..] } else { &modules[index][..] }, part.constants.clone())
        };
        let inputs = Vec::from_iter(recipe.parts.iter().enumerate().map(module));
        let inputs = Vec::from_iter(inputs.iter().zip(&options).map(|((code, constants), options)| Module {
            code,
            options,
            constants,
        }));
        driver(cx).build_modules(
            key.context,
            key.device,
            &inputs,
            recipe.link_options.clone().map(text).as_deref(),
        )
    };
    let explain = |(status, log): BuildFailure| {
        format!("the driver can't build its copy ({})\n{log}", status.name(Api::OpenCl))
    };
    Ok(CheckedCopy {
        program: built.map_err(explain)?,
        checked: Arc::new(checked),
        source: part.source.clone(),
    })
}

fn rewrite(cx: &Cx, module: &[u8], key: &Key, form: Form) -> Result<Checked, String> {
    let extensions =
        driver(cx).text(Subject::Device(key.device), cl::CL_DEVICE_EXTENSIONS).unwrap_or_default();
    let symbol = &*key.symbol;
    let options = cx.kernel_options_for(symbol, extensions.contains("cl_khr_int64_base_atomics"));
    cx.cached_copy(&[module, symbol.as_bytes(), &[form as u8, options.races.into()]], || {
        let rewrite = if form == Form::Spir { spirv::rewrite_for_spir } else { spirv::rewrite };
        let mut checked = rewrite(module, symbol, options).map_err(|why| why.to_string())?;
        if form == Form::Spir {
            let compiler =
                Compiler::find().ok_or(format!("its driver needs a translator: {HOW_TO_INSTALL}"))?;
            let translated = compiler.to_spir(&checked.code);
            checked.code = translated.map_err(|log| format!("llvm-spirv can't translate its copy\n{log}"))?;
        }
        Ok(checked)
    })
}
