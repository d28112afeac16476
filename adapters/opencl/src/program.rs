//! Programs. A failed build or link carries the compiler's log.

use crate::context::Context;
use crate::device::{device_handle, device_handles};
use crate::kernel::Kernel;
use crate::library::{KERNEL, Native, PROGRAM, c_string, list, object, out, ptr};
use crate::platform::Driver;
use crate::status;
use crate::usm::Usm;
use offtrace_api::cl::{self, *};
use offtrace_api::ur::*;
use offtrace_api::{Callback, Handle, Passed, Ptr, Status};
use offtrace_hal::{self as hal, Code, Error, Info, Result, downcast};
use std::ffi::c_char;
use std::sync::Arc;

pub struct Program {
    native: Native,
    driver: &'static Driver,
    usm: Arc<Usm>,
}
object!(Program);

impl Program {
    pub fn new(context: &Context, native: Native) -> Program {
        Program { native, driver: context.driver, usm: context.usm.clone() }
    }

    pub fn create(owner: &Context, code: Code) -> Result<Program> {
        let (cl, context) = (owner.native.cl, owner.native.handle);
        let handle = match code {
            Code::Spirv(il) => {
                // SAFETY: the module outlives the call.
                unsafe {
                    cl.create(|errcode_ret| clCreateProgramWithIL {
                        context,
                        il: ptr(il),
                        length: il.len(),
                        errcode_ret,
                    })
                }
            }
            Code::Source(source) => {
                let (start, length) = (source.as_ptr(), source.len());
                let (strings, lengths) = (ptr(&start), ptr(&length));
                // SAFETY: the one string and its length outlive the call.
                unsafe {
                    cl.create(|errcode_ret| clCreateProgramWithSource {
                        context,
                        count: 1,
                        strings,
                        lengths,
                        errcode_ret,
                    })
                }
            }
            Code::Binaries(binaries) => {
                let devices =
                    binaries.iter().map(|(device, _)| device_handle(*device)).collect::<Result<Vec<_>>>()?;
                let (starts, lengths): (Vec<_>, Vec<_>) =
                    binaries.iter().map(|(_, it)| (it.as_ptr(), it.len())).unzip();
                // SAFETY: the three lists are equally long, and outlive the call.
                unsafe {
                    cl.create(|errcode_ret| clCreateProgramWithBinary {
                        context,
                        num_devices: devices.len() as u32,
                        device_list: list(&devices),
                        lengths: list(&lengths),
                        binaries: ptr(&*starts),
                        binary_status: Ptr::NULL,
                        errcode_ret,
                    })
                }
            }
        }?;
        Ok(Program::new(owner, Native::owned(cl, PROGRAM, handle)))
    }

    pub fn link(
        owner: &Context,
        devices: &[&dyn hal::Device],
        parts: &[&dyn hal::Program],
        options: &str,
    ) -> Result<Program> {
        let (cl, devices, options) = (owner.native.cl, device_handles(devices)?, c_string(options)?);
        let parts = parts
            .iter()
            .map(|part| Ok(downcast::<Program>(*part)?.native.handle))
            .collect::<Result<Vec<_>>>()?;
        let mut code = Status::SUCCESS;
        // SAFETY: the lists, the options and the status outlive the call.
        let handle = unsafe {
            cl.unchecked(clLinkProgram {
                context: owner.native.handle,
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
        // A failed link may still make a program, for its log.
        let program = (!handle.is_null()).then(|| Program::new(owner, Native::owned(cl, PROGRAM, handle)));
        match (status::check("clLinkProgram", code), program) {
            (result, Some(program)) => program.with_log(result, &devices).map(|()| program),
            (Err(error), None) => Err(error),
            (Ok(()), None) => {
                Err(Error::explained(UR_RESULT_ERROR_PROGRAM_LINK_FAILURE, "clLinkProgram made no program"))
            }
        }
    }

    fn build_answer(&self, device: Handle, query: cl_program_build_info) -> Result<Info> {
        self.native
            .cl
            .info(cl::id::clGetProgramBuildInfo, &[self.native.handle.word(), device.word(), query.into()])
    }

    fn with_log(&self, result: Result<()>, devices: &[Handle]) -> Result<()> {
        let log = |&device| Ok(self.build_answer(device, CL_PROGRAM_BUILD_LOG)?.to_text());
        result.map_err(|error| status::with_details(error, devices.iter().map(log).collect()))
    }
}

impl hal::Program for Program {
    fn build(&self, devices: &[&dyn hal::Device], options: &str) -> Result<()> {
        let (devices, options) = (device_handles(devices)?, c_string(options)?);
        // SAFETY: the list and the options outlive the call.
        let result = unsafe {
            self.native.cl.call(clBuildProgram {
                program: self.native.handle,
                num_devices: devices.len() as u32,
                device_list: list(&devices),
                options: ptr(options.as_ptr()),
                pfn_notify: Callback(0),
                user_data: Ptr::NULL,
            })
        };
        self.with_log(result, &devices)
    }

    fn compile(&self, devices: &[&dyn hal::Device], options: &str) -> Result<()> {
        let (devices, options) = (device_handles(devices)?, c_string(options)?);
        // SAFETY: the list and the options outlive the call.
        let result = unsafe {
            self.native.cl.call(clCompileProgram {
                program: self.native.handle,
                num_devices: devices.len() as u32,
                device_list: list(&devices),
                options: ptr(options.as_ptr()),
                num_input_headers: 0,
                input_headers: Ptr::NULL,
                header_include_names: Ptr::NULL,
                pfn_notify: Callback(0),
                user_data: Ptr::NULL,
            })
        };
        self.with_log(result, &devices)
    }

    fn specialize(&self, spec_id: u32, value: &[u8]) -> Result<()> {
        let (program, spec_size, spec_value) = (self.native.handle, value.len(), ptr(value));
        // SAFETY: the value outlives the call.
        unsafe {
            self.native.cl.call(clSetProgramSpecializationConstant {
                program,
                spec_id,
                spec_size,
                spec_value,
            })
        }
    }

    fn create_kernel(&self, name: &str) -> Result<Box<dyn hal::Kernel>> {
        let (cl, program, c_name) = (self.native.cl, self.native.handle, c_string(name)?);
        // SAFETY: the name outlives the call.
        let handle = unsafe {
            cl.create(|errcode_ret| clCreateKernel {
                program,
                kernel_name: ptr(c_name.as_ptr()),
                errcode_ret,
            })
        };
        let handle = handle.map_err(|error| error.and(format_args!("the kernel is {name}")))?;
        Ok(Box::new(Kernel::new(name.into(), Native::owned(cl, KERNEL, handle), self.usm.clone())?))
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        Ok(self.native.text(CL_PROGRAM_KERNEL_NAMES)?.split_terminator(';').map(String::from).collect())
    }

    fn binaries(&self) -> Result<Vec<Vec<u8>>> {
        let sizes = self.native.info(CL_PROGRAM_BINARY_SIZES)?.to_list::<usize>();
        let mut binaries: Vec<Vec<u8>> = sizes.into_iter().map(|size| vec![0; size]).collect();
        let place =
            |binary: &mut Vec<u8>| if binary.is_empty() { Ptr::<u8>::NULL } else { out(&mut **binary) };
        let mut places: Vec<_> = binaries.iter_mut().map(place).collect();
        // SAFETY: each place has the size that the driver gave.
        unsafe {
            self.native.cl.call(clGetProgramInfo {
                program: self.native.handle,
                param_name: CL_PROGRAM_BINARIES,
                param_value_size: size_of_val(&*places),
                param_value: out(&mut *places),
                param_value_size_ret: Ptr::NULL,
            })
        }?;
        Ok(binaries)
    }

    fn build_info(&self, device: &dyn hal::Device, query: ur_program_build_info_t) -> Result<Info> {
        let ask = |query| self.build_answer(device_handle(device)?, query);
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
        let address = self.native.cl.extension(self.driver.handle, FUNCTION)?;
        // SAFETY: that is the function's signature.
        let function = unsafe { std::mem::transmute::<usize, Option<Function>>(address) };
        let function =
            function.ok_or_else(|| Error::unsupported("device global variables on this driver"))?;
        let (device, name, mut size, mut base) = (device_handle(device)?, c_string(name)?, 0, 0);
        // SAFETY: the name and both places outlive the call.
        status::check(FUNCTION, unsafe {
            function(device, self.native.handle, name.as_ptr(), &mut size, &mut base)
        })?;
        Ok((base, size))
    }
}
