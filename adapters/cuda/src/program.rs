//! Programs: from CUDA C++, PTX, a cubin or a fat binary to a loaded module.

use crate::dialect::{NVIDIA, Vendor};
use crate::function::{self, Function};
use crate::jit::{self, Image};
use crate::kernel::Kernel;
use crate::module::Module;
use crate::scope::{Scope, Scopes};
use crate::{device, nvrtc};
use offtrace_api::{Handle, Ptr, cuda};
use offtrace_hal::{self as hal, Code, Error, Metadata, Object, Ownership, Result, ur};
use parking_lot::Mutex;
use std::sync::Arc;

const SPIRV_MAGIC: [u8; 4] = 0x0723_0203u32.to_le_bytes();

pub struct Program {
    scopes: Arc<Scopes>,
    /// CUDA C++, if the program was made from source.
    source: Option<String>,
    metadata: Vec<Metadata>,
    /// One for each of its devices.
    parts: Vec<Part>,
}

/// A program on one device.
struct Part {
    device: cuda::CUdevice,
    image: Mutex<Option<Arc<Image>>>,
    module: Mutex<Option<Arc<Module>>>,
}

impl Part {
    fn new(device: cuda::CUdevice, image: Option<Arc<Image>>) -> Part {
        Part { device, image: image.into(), module: Mutex::default() }
    }

    fn image(&self) -> Result<Arc<Image>> {
        let none = || {
            Error::new(
                ur::UR_RESULT_ERROR_INVALID_PROGRAM,
                "the program has no binary: it is not compiled, or was imported",
            )
        };
        self.image.lock().clone().ok_or_else(none)
    }

    fn module(&self) -> Result<Arc<Module>> {
        self.module.lock().clone().ok_or_else(not_built)
    }
}

fn not_built() -> Error {
    Error::new(ur::UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE, "the program is not built")
}

fn checked_image(vendor: &Vendor, bytes: &[u8]) -> Result<Arc<Image>> {
    let image = Image::new(bytes);
    let invalid = |why: &str| Err(Error::explained(ur::UR_RESULT_ERROR_INVALID_BINARY, why));
    if bytes.starts_with(&SPIRV_MAGIC) {
        return invalid(&format!(
            "this is SPIR-V, which {} cannot run: {}; or choose another device with ONEAPI_DEVICE_SELECTOR",
            vendor.platform, vendor.spirv_advice
        ));
    }
    if !image.is_whole() {
        return invalid("the binary is shorter than its header says");
    }
    Ok(Arc::new(image))
}

impl Program {
    pub fn new(scopes: &Arc<Scopes>, code: Code, metadata: &[Metadata]) -> Result<Program> {
        let vendor = scopes.devices().next().map_or(&NVIDIA, |device| device.driver.vendor());
        let everywhere = |image: Option<Arc<Image>>| {
            scopes.devices().map(|device| Part::new(device.handle, image.clone())).collect()
        };
        let part =
            |&(device, bytes)| Ok(Part::new(device::of(device)?.handle, Some(checked_image(vendor, bytes)?)));
        let (source, parts) = match code {
            Code::Source(text) if !is_ptx(text) => (Some(text.into()), everywhere(None)),
            Code::Source(text) => (None, everywhere(Some(checked_image(vendor, text.as_bytes())?))),
            Code::Spirv(_) => (None, everywhere(Some(checked_image(vendor, &SPIRV_MAGIC)?))),
            Code::Binaries(binaries) => (None, binaries.iter().map(part).collect::<Result<_>>()?),
        };
        Ok(Program { scopes: scopes.clone(), source, metadata: metadata.into(), parts })
    }

    pub fn imported(scopes: &Arc<Scopes>, module: Handle, ownership: Ownership) -> Result<Program> {
        let scope = scopes.first()?;
        let module = Some(Module::new(scope, module, ownership, false)).into();
        let parts = vec![Part { module, ..Part::new(scope.device.handle, None) }];
        Ok(Program { scopes: scopes.clone(), source: None, metadata: Vec::new(), parts })
    }

    pub fn link(
        scopes: &Arc<Scopes>,
        devices: &[&dyn hal::Device],
        inputs: &[&Program],
        options: &str,
    ) -> Result<Program> {
        let metadata = inputs.iter().flat_map(|input| input.metadata.clone()).collect();
        let mut program = Program { scopes: scopes.clone(), source: None, metadata, parts: Vec::new() };
        for &device in devices {
            let scope = scopes.of(device)?;
            let images = inputs.iter().map(|input| input.part(scope)?.image()).collect::<Result<Vec<_>>>()?;
            let images: Vec<&Image> = images.iter().map(Arc::as_ref).collect();
            let linked = scope.enter(|| jit::link(scope.driver(), &images, options))?;
            let part = Part::new(scope.device.handle, Some(Arc::new(linked)));
            program.load(&part, options)?;
            program.parts.push(part);
        }
        Ok(program)
    }

    fn part(&self, scope: &Scope) -> Result<&Part> {
        self.parts.iter().find(|part| part.device == scope.device.handle).ok_or_else(|| {
            let message = format!("the program has no code for device {}", scope.device.handle);
            Error::new(ur::UR_RESULT_ERROR_INVALID_DEVICE, message)
        })
    }

    fn first_module(&self) -> Result<Arc<Module>> {
        self.parts.first().ok_or_else(not_built)?.module()
    }

    fn translate(&self, part: &Part, options: &str, more: Option<&str>) -> Result<()> {
        if let Some(source) = &self.source {
            let options: Vec<&str> = options.split_whitespace().chain(more).collect();
            let scope = self.scopes.numbered(part.device)?;
            let code = match scope.driver().dialect {
                Some(dialect) => scope.enter(|| dialect.compile(source, &options)),
                None => nvrtc::compile(source, scope.device.properties.version, &options),
            };
            *part.image.lock() = Some(Arc::new(Image::new(&code?)));
        }
        Ok(())
    }

    fn load(&self, part: &Part, options: &str) -> Result<()> {
        let (scope, image) = (self.scopes.numbered(part.device)?, part.image()?);
        let handle = scope.enter(|| jit::load(scope.driver(), &image, options))?;
        let _earlier =
            part.module.lock().replace(Module::new(scope, handle, Ownership::Owned, self.source.is_some()));
        Ok(())
    }

    fn fact(&self, subject: &str, name: &str) -> Option<&[u8]> {
        self.metadata
            .iter()
            .find(|fact| fact.name.split_once('@') == Some((subject, name)))
            .map(|fact| &*fact.value)
    }

    /// The kernel's required work-group size. The compiler records a 64-bit length, then a 32-bit size for each dimension.
    fn required_size(&self, kernel: &str) -> Option<[usize; 3]> {
        let sizes = self.fact(kernel, "reqd_work_group_size")?.get(8..)?.as_chunks().0;
        Some([0, 1, 2].map(|axis| sizes.get(axis).map_or(1, |&size| u32::from_ne_bytes(size) as usize)))
    }
}

/// PTX starts with its version; only comments may come before that.
fn is_ptx(mut text: &str) -> bool {
    loop {
        text = text.trim_start();
        let Some((_, end)) =
            [("//", "\n"), ("/*", "*/")].into_iter().find(|(start, _)| text.starts_with(start))
        else {
            return text.starts_with(".version");
        };
        text = text[2..].split_once(end).map_or("", |(_, rest)| rest);
    }
}

impl Object for Program {
    fn native(&self) -> Result<usize> {
        Ok(self.first_module()?.handle.0)
    }
}

impl hal::Program for Program {
    fn build(&self, _: &[&dyn hal::Device], options: &str) -> Result<()> {
        let is_imported = |part: &&Part| part.image.lock().is_none() && part.module.lock().is_some();
        self.parts.iter().filter(|part| !is_imported(part)).try_for_each(|part| {
            self.translate(part, options, None)?;
            self.load(part, options)
        })
    }

    fn compile(&self, _: &[&dyn hal::Device], options: &str) -> Result<()> {
        self.scopes.any()?.driver().require_cuda("separate compilation")?;
        self.parts
            .iter()
            .try_for_each(|part| self.translate(part, options, Some("--relocatable-device-code=true")))
    }

    fn create_kernel(&self, name: &str) -> Result<Box<dyn hal::Kernel>> {
        let mut functions =
            self.parts.iter().map(|part| Function::new(part.module()?, name, self.required_size(name)));
        let first = functions.next().ok_or_else(not_built)??;
        Ok(Box::new(Kernel::new(first, functions.collect::<Result<_>>()?)))
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        let module = self.first_module()?;
        let driver = module.scope.driver();
        if let Some(dialect) = driver.dialect {
            return Ok(dialect.kernel_names(self.parts[0].image()?.bytes()));
        }
        // SAFETY: the module is alive, and the list has the length that the driver gave.
        module.scope.enter(|| unsafe {
            let count =
                driver.get(|out| cuda::cuModuleGetFunctionCount { count: out, mod_: module.handle })?;
            let mut functions = vec![Handle::NULL; count as usize];
            if count > 0 {
                driver.call(cuda::cuModuleEnumerateFunctions {
                    functions: Ptr::new(functions.as_mut_ptr()),
                    numFunctions: count,
                    mod_: module.handle,
                })?;
            }
            functions.into_iter().map(|function| function::name_of(driver, function)).collect()
        })
    }

    fn binaries(&self) -> Result<Vec<Vec<u8>>> {
        self.parts.iter().map(|part| Ok(part.image()?.bytes().into())).collect()
    }

    fn global(&self, device: &dyn hal::Device, name: &str) -> Result<(usize, usize)> {
        // SYCL names a variable by an id, and records the id's symbol in the metadata.
        let symbol =
            self.fact(name, "global_id_mapping").and_then(|value| value.get(8..)).unwrap_or(name.as_bytes());
        let (module, symbol, mut size) =
            (self.part(self.scopes.of(device)?)?.module()?, [symbol, &[0]].concat(), 0);
        // SAFETY: the module is alive, the name ends in a NUL, and both outputs outlive the call.
        let address = unsafe {
            let (name, bytes) = (Ptr::new(symbol.as_ptr()).cast(), Ptr::new(&raw mut size));
            module.scope.get(|out| cuda::cuModuleGetGlobal_v2 { dptr: out, bytes, hmod: module.handle, name })
        }?;
        Ok((address as usize, size))
    }
}

#[cfg(test)]
mod tests {
    use super::{NVIDIA, SPIRV_MAGIC, Vendor, checked_image};

    #[test]
    fn spirv_is_refused_with_the_advice_of_the_devices_vendor() {
        let vendor = Vendor { platform: "Other", spirv_advice: "give its own code", ..NVIDIA };
        let message = checked_image(&vendor, &SPIRV_MAGIC).err().unwrap().to_string();
        assert!(
            message.contains("Other cannot run: give its own code") && !message.contains("NVIDIA"),
            "{message}"
        );
    }

    #[test]
    fn ptx_is_told_from_source_that_mentions_it() {
        let texts =
            ["// made by nvcc\n/* . */ .version 8.0", "// .version 8.0\n__global__ void f() {}", "/*", ""];
        assert_eq!(texts.map(super::is_ptx), [true, false, false, false]);
    }
}
