//! Programs. A failed build or link carries the compiler's log.

use crate::device::{device_handle, device_handles};
use crate::driver::{Driver, list, out, ptr};
use crate::kernel::Kernel;
use crate::native::{KERNEL, Native, PROGRAM, Raw, object, raw};
use crate::status::{self, attempt};
use crate::usm::Usm;
use cl3::info_type::InfoType;
use offtrace_api::cl::{self, *};
use offtrace_api::ur::*;
use offtrace_api::{Callback, Handle, Ptr, Status};
use offtrace_hal::{self as hal, Code, Error, Info, Result, c_string, downcast};
use opencl3::kernel::create_kernel;
use opencl3::program::{
    build_program, compile_program, create_program_with_il, create_program_with_source,
    get_program_build_data, get_program_info, set_program_specialization_constant,
};
use std::ffi::c_char;
use std::ptr::null_mut;
use std::sync::Arc;

pub struct Program {
    native: Native,
    driver: &'static Driver,
    usm: Arc<Usm>,
}
object!(Program);

impl Program {
    pub fn new(driver: &'static Driver, usm: Arc<Usm>, native: Native) -> Program {
        Program { native, driver, usm }
    }
}

/// A native program of `code`, not yet built.
pub fn create(driver: &Driver, context: &Native, code: Code) -> Result<Native> {
    let program = match code {
        Code::Spirv(il) => {
            attempt(cl::id::clCreateProgramWithIL, || create_program_with_il(context.raw(), il))
        }
        Code::Source(source) => attempt(cl::id::clCreateProgramWithSource, || {
            create_program_with_source(context.raw(), &[source])
        }),
        Code::Binaries(binaries) => {
            let devices =
                binaries.iter().map(|(device, _)| device_handle(*device)).collect::<Result<Vec<_>>>()?;
            let (starts, lengths): (Vec<_>, Vec<_>) =
                binaries.iter().map(|(_, it)| (it.as_ptr(), it.len())).unzip();
            let args = |errcode_ret| clCreateProgramWithBinary {
                context: context.handle,
                num_devices: devices.len() as u32,
                device_list: list(&devices),
                lengths: list(&lengths),
                binaries: ptr(&*starts),
                binary_status: Ptr::NULL,
                errcode_ret,
            };
            // SAFETY: the three lists are equally long, and outlive the call.
            unsafe { driver.create(args) }.map(raw)
        }
    }?;
    Ok(Native::owned(PROGRAM, program))
}

/// The native program that linking `parts` gives.
pub fn link(
    driver: &Driver,
    context: &Native,
    devices: &[&dyn hal::Device],
    parts: &[&dyn hal::Program],
    options: &str,
) -> Result<Native> {
    let (devices, options) = (device_handles(devices)?, c_string(options)?);
    let parts =
        parts.iter().map(|part| Ok(downcast::<Program>(*part)?.native.handle)).collect::<Result<Vec<_>>>()?;
    let mut code = Status::SUCCESS;
    // SAFETY: the lists, the options and the status outlive the call.
    let handle = unsafe {
        driver.unchecked(clLinkProgram {
            context: context.handle,
            num_devices: devices.len() as u32,
            device_list: list(&devices),
            options: ptr(options.as_ptr()),
            num_input_programs: parts.len() as u32,
            input_programs: list(&parts),
            pfn_notify: Callback(0),
            user_data: Ptr::NULL,
            errcode_ret: out(&mut code),
        })
    }?;
    // A failed link may still make a program, which holds the log.
    let program = (!handle.is_null()).then(|| Native::owned(PROGRAM, raw(handle)));
    match (status::check("clLinkProgram", code), program) {
        (result, Some(program)) => with_log(result, &program, &devices).map(|()| program),
        (Err(error), None) => Err(error),
        (Ok(()), None) => {
            Err(Error::explained(UR_RESULT_ERROR_PROGRAM_LINK_FAILURE, "clLinkProgram made no program"))
        }
    }
}

fn build_answer(program: &Native, device: Raw, query: cl_program_build_info) -> Result<Info> {
    attempt(cl::id::clGetProgramBuildInfo, || get_program_build_data(program.raw(), device, query)).map(Info)
}

/// `result`, with the program's build logs for `devices` added to a failure.
fn with_log(result: Result<()>, program: &Native, devices: &[Raw]) -> Result<()> {
    let log = |&device| Ok(build_answer(program, device, CL_PROGRAM_BUILD_LOG)?.to_text());
    result.map_err(|error| status::with_details(error, devices.iter().map(log).collect()))
}

impl hal::Program for Program {
    fn build(&self, devices: &[&dyn hal::Device], options: &str) -> Result<()> {
        let (devices, options) = (device_handles(devices)?, c_string(options)?);
        let build = || build_program(self.native.raw(), &devices, &options, None, null_mut());
        with_log(attempt(cl::id::clBuildProgram, build), &self.native, &devices)
    }

    fn compile(&self, devices: &[&dyn hal::Device], options: &str) -> Result<()> {
        let (devices, options) = (device_handles(devices)?, c_string(options)?);
        let compile = || compile_program(self.native.raw(), &devices, &options, &[], &[], None, null_mut());
        with_log(attempt(cl::id::clCompileProgram, compile), &self.native, &devices)
    }

    fn specialize(&self, id: u32, value: &[u8]) -> Result<()> {
        // SAFETY: the value has the size given, and outlives the call.
        attempt(cl::id::clSetProgramSpecializationConstant, || unsafe {
            set_program_specialization_constant(self.native.raw(), id, value.len(), value.as_ptr().cast())
        })
    }

    fn create_kernel(&self, name: &str) -> Result<Box<dyn hal::Kernel>> {
        let c_name = c_string(name)?;
        let kernel = attempt(cl::id::clCreateKernel, || create_kernel(self.native.raw(), &c_name))
            .map_err(|error| error.and(format_args!("the kernel is {name}")))?;
        Ok(Box::new(Kernel::new(name.into(), Native::owned(KERNEL, kernel), self.usm.clone())?))
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        Ok(self.native.text(CL_PROGRAM_KERNEL_NAMES)?.split_terminator(';').map(String::from).collect())
    }

    fn binaries(&self) -> Result<Vec<Vec<u8>>> {
        match attempt(cl::id::clGetProgramInfo, || get_program_info(self.native.raw(), CL_PROGRAM_BINARIES))?
        {
            InfoType::VecVecUchar(binaries) => Ok(binaries),
            answer => {
                let message =
                    format!("clGetProgramInfo answered with {answer:?}, which is not a list of binaries");
                Err(Error::explained(UR_RESULT_ERROR_INVALID_VALUE, message))
            }
        }
    }

    fn build_info(&self, device: &dyn hal::Device, query: ur_program_build_info_t) -> Result<Info> {
        let ask = |query| build_answer(&self.native, raw(device_handle(device)?), query);
        match query {
            UR_PROGRAM_BUILD_INFO_OPTIONS => ask(CL_PROGRAM_BUILD_OPTIONS),
            UR_PROGRAM_BUILD_INFO_LOG => ask(CL_PROGRAM_BUILD_LOG),
            UR_PROGRAM_BUILD_INFO_STATUS => Ok(Info::of(match ask(CL_PROGRAM_BUILD_STATUS)?.to_value() {
                CL_BUILD_SUCCESS => UR_PROGRAM_BUILD_STATUS_SUCCESS,
                CL_BUILD_ERROR => UR_PROGRAM_BUILD_STATUS_ERROR,
                CL_BUILD_IN_PROGRESS => UR_PROGRAM_BUILD_STATUS_IN_PROGRESS,
                _ => UR_PROGRAM_BUILD_STATUS_NONE,
            })),
            UR_PROGRAM_BUILD_INFO_BINARY_TYPE => {
                Ok(Info::of(match ask(CL_PROGRAM_BINARY_TYPE)?.to_value() {
                    CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT => UR_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
                    CL_PROGRAM_BINARY_TYPE_LIBRARY => UR_PROGRAM_BINARY_TYPE_LIBRARY,
                    CL_PROGRAM_BINARY_TYPE_EXECUTABLE => UR_PROGRAM_BINARY_TYPE_EXECUTABLE,
                    _ => UR_PROGRAM_BINARY_TYPE_NONE,
                }))
            }
            _ => Err(Error::unknown_query(query)),
        }
    }

    fn global(&self, device: &dyn hal::Device, name: &str) -> Result<(usize, usize)> {
        // No published header declares this function, so it is not among the generated ones.
        const FUNCTION: &str = "clGetDeviceGlobalVariablePointerINTEL";
        type Function = unsafe extern "C" fn(Handle, Handle, *const c_char, *mut usize, *mut usize) -> Status;
        let address = self.driver.extension(FUNCTION)?;
        // SAFETY: the address is null, or the function, which has this signature.
        let function = unsafe { std::mem::transmute::<usize, Option<Function>>(address) };
        let function =
            function.ok_or_else(|| Error::unsupported("device global variables on this driver"))?;
        let (device, name, mut size, mut base) = (device_handle(device)?, c_string(name)?, 0, 0);
        // SAFETY: the name and both outputs outlive the call.
        status::check(FUNCTION, unsafe {
            function(device, self.native.handle, name.as_ptr(), &mut size, &mut base)
        })?;
        Ok((base, size))
    }
}
