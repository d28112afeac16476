//! Which function implements each entry point. The rest return "unsupported".

use super::arguments::{set_argument, set_value};
use super::handles::{find, release, retain};
use super::kernel::Argument;
use super::{adapter, context, device, device_info, enqueue, event, failure, image, kernel, launch, loader};
use super::{
    bindless, command_buffer, memory, platform, pool, pool_state, program, queue, usm, virtual_memory,
};
use offtrace_api::ur::*;
use offtrace_api::{Args, FunctionId, Word};
use offtrace_hal::{Error, Result, TextureUse};
use std::sync::LazyLock;

type Handler = Box<dyn Fn(&[Word]) -> Result<()> + Send + Sync>;

struct Table(Vec<Option<Handler>>);

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table(FunctionId::all().map(|_| None).collect());
    table.add_discovery();
    table.add_memory();
    table.add_programs();
    table.add_commands();
    table.add_pools();
    table.add_bindless_images();
    table.add_command_buffers();
    table
});

/// Whether the runtime implements `function`. An adapter may still answer "unsupported".
pub fn is_implemented(function: FunctionId) -> bool {
    function == id::urAdapterGetLastError || TABLE.0[function.index()].is_some()
}

/// Performs a call.
///
/// # Safety
/// `words` must be valid arguments for `function`.
#[inline]
pub unsafe fn run(function: FunctionId, words: &[Word]) -> Result<()> {
    TABLE.0[function.index()].as_ref().ok_or_else(|| Error::unsupported(function.name()))?(words)
}

impl Table {
    fn add<A: Args>(&mut self, handler: impl Fn(A) -> Result<()> + Send + Sync + 'static) {
        // SAFETY: only `run` calls a handler, with the words of its own function.
        self.0[A::FUNCTION.index()] = Some(Box::new(move |words| handler(unsafe { A::from_words(words) })));
    }

    fn add_discovery(&mut self) {
        self.add(loader::init);
        self.add(|_: urLoaderTearDown| Ok(()));
        self.add(loader::create_config);
        self.add(loader::get_config_info);
        self.add(loader::enable_layer);
        self.add(|it: urLoaderConfigRetain| retain::<loader::Config>(it.hLoaderConfig));
        self.add(|it: urLoaderConfigRelease| release::<loader::Config>(it.hLoaderConfig));
        // Findings get their source lines from the stack, so the callback is never needed.
        self.add(|it: urLoaderConfigSetCodeLocationCallback| {
            find::<loader::Config>(it.hLoaderConfig).map(drop)
        });

        self.add(adapter::get);
        self.add(adapter::get_info);
        self.add(failure::set_logger);
        self.add(failure::set_logger_level);
        self.add(|it: urAdapterRetain| retain::<adapter::Adapter>(it.hAdapter));
        self.add(|it: urAdapterRelease| release::<adapter::Adapter>(it.hAdapter));

        self.add(platform::get);
        self.add(platform::get_info);
        self.add(platform::get_api_version);
        self.add(platform::get_backend_option);
        self.add(platform::get_native);
        self.add(platform::import);

        self.add(device::get);
        self.add(device::get_selected);
        self.add(device_info::get_info);
        self.add(device::retain);
        self.add(device::release);
        self.add(device::partition);
        self.add(device::select_binary);
        self.add(device::get_timestamps);
        self.add(device::get_native);
        self.add(device::import);
        self.add(device::get_peer_info);
        self.add(|it: urUsmP2PEnablePeerAccessExp| {
            device::set_peer_access(it.commandDevice, it.peerDevice, true)
        });
        self.add(|it: urUsmP2PDisablePeerAccessExp| {
            device::set_peer_access(it.commandDevice, it.peerDevice, false)
        });

        self.add(context::create);
        self.add(context::get_info);
        self.add(context::set_deleter);
        self.add(context::get_native);
        self.add(context::import);
        self.add(|it: urContextRetain| retain::<context::Context>(it.hContext));
        self.add(|it: urContextRelease| release::<context::Context>(it.hContext));
    }

    fn add_memory(&mut self) {
        self.add(memory::create_buffer);
        self.add(memory::partition);
        self.add(memory::get_info);
        self.add(memory::get_native);
        self.add(memory::import_buffer);
        self.add(|it: urMemRetain| retain::<memory::Mem>(it.hMem));
        self.add(|it: urMemRelease| release::<memory::Mem>(it.hMem));

        self.add(image::create);
        self.add(image::import);
        self.add(image::get_info);
        self.add(image::create_sampler);
        self.add(image::import_sampler);
        self.add(image::get_sampler_info);
        self.add(image::get_native_sampler);
        self.add(|it: urSamplerRetain| retain::<image::Sampler>(it.hSampler));
        self.add(|it: urSamplerRelease| release::<image::Sampler>(it.hSampler));

        self.add(usm::allocate_host);
        self.add(usm::allocate_device);
        self.add(usm::allocate_shared);
        self.add(usm::allocate_pitched);
        self.add(usm::free);
        self.add(usm::get_info);
        // Hints that host memory is about to be copied often, or no longer.
        self.add(|it: urUSMImportExp| find::<context::Context>(it.hContext).map(drop));
        self.add(|it: urUSMReleaseExp| find::<context::Context>(it.hContext).map(drop));

        self.add(virtual_memory::get_granularity);
        self.add(virtual_memory::reserve);
        self.add(virtual_memory::unreserve);
        self.add(virtual_memory::map);
        self.add(virtual_memory::unmap);
        self.add(virtual_memory::set_access);
        self.add(virtual_memory::get_info);
        self.add(virtual_memory::create_physical);
        self.add(virtual_memory::get_physical_info);
        self.add(|it: urPhysicalMemRetain| retain::<virtual_memory::Physical>(it.hPhysicalMem));
        self.add(|it: urPhysicalMemRelease| release::<virtual_memory::Physical>(it.hPhysicalMem));
    }

    fn add_programs(&mut self) {
        self.add(program::create_with_il);
        self.add(program::create_with_binary);
        self.add(program::import);
        self.add(program::specialize);
        self.add(program::get_global);
        self.add(program::get_info);
        self.add(program::get_build_info);
        self.add(program::get_native);
        self.add(|it: urProgramRetain| retain::<program::Program>(it.hProgram));
        self.add(|it: urProgramRelease| release::<program::Program>(it.hProgram));
        self.add(|it: urProgramBuild| program::build(it.hProgram, it.pOptions));
        self.add(|it: urProgramBuildExp| program::build(it.hProgram, it.pOptions));
        self.add(|it: v2025::urProgramBuildExp| program::build(it.hProgram, it.pOptions));
        self.add(|it: urProgramCompile| program::compile(it.hProgram, it.pOptions));
        self.add(|it: urProgramCompileExp| program::compile(it.hProgram, it.pOptions));
        self.add(|it: v2025::urProgramCompileExp| program::compile(it.hProgram, it.pOptions));
        self.add(|it: urProgramLink| {
            program::link(it.hContext, (it.phPrograms, it.count), it.pOptions, it.phProgram)
        });
        self.add(|it: urProgramLinkExp| {
            program::link(it.hContext, (it.phPrograms, it.count), it.pOptions, it.phProgram)
        });
        self.add(|it: v2025::urProgramLinkExp| {
            program::link(it.hContext, (it.phPrograms, it.count), it.pOptions, it.phProgram)
        });

        self.add(kernel::create);
        self.add(kernel::import);
        self.add(kernel::get_native);
        self.add(kernel::set_exec_info);
        self.add(kernel::get_info);
        self.add(kernel::get_group_info);
        self.add(kernel::get_sub_group_info);
        self.add(|it: urKernelRetain| retain::<kernel::Kernel>(it.hKernel));
        self.add(|it: urKernelRelease| release::<kernel::Kernel>(it.hKernel));
        self.add(launch::max_cooperative_groups);
        self.add(|it: urKernelGetSuggestedLocalWorkSize| {
            launch::suggest_group(
                (it.hKernel, it.hQueue),
                it.numWorkDim,
                it.pGlobalWorkSize,
                it.pSuggestedLocalWorkSize,
            )
        });
        self.add(|it: urKernelGetSuggestedLocalWorkSizeWithArgs| {
            launch::suggest_group(
                (it.hKernel, it.hQueue),
                it.numWorkDim,
                it.pGlobalWorkSize,
                it.pSuggestedLocalWorkSize,
            )
        });
        self.add(set_value);
        self.add(|it: urKernelSetArgLocal| {
            set_argument(it.hKernel, it.argIndex, Argument::Local(it.argSize))
        });
        self.add(|it: urKernelSetArgMemObj| {
            set_argument(it.hKernel, it.argIndex, Argument::Mem(it.hArgValue))
        });
        self.add(|it: urKernelSetArgSampler| {
            set_argument(it.hKernel, it.argIndex, Argument::Sampler(it.hArgValue))
        });
        self.add(|it: urKernelSetArgPointer| {
            set_argument(it.hKernel, it.argIndex, Argument::Pointer(it.pArgValue.address()))
        });
    }

    fn add_commands(&mut self) {
        self.add(queue::create);
        self.add(queue::release);
        self.add(queue::get_info);
        self.add(queue::get_native);
        self.add(queue::import);
        self.add(|it: urQueueRetain| retain::<queue::Queue>(it.hQueue));
        self.add(|it: urQueueFlush| find::<queue::Queue>(it.hQueue)?.hal.flush());
        self.add(|it: urQueueFinish| find::<queue::Queue>(it.hQueue)?.hal.finish());

        self.add(event::wait);
        self.add(event::get_info);
        self.add(event::get_profiling_info);
        self.add(event::set_callback);
        self.add(event::get_native);
        self.add(event::import);
        self.add(|it: urEventRetain| retain::<event::Event>(it.hEvent));
        self.add(|it: urEventRelease| release::<event::Event>(it.hEvent));

        self.add(launch::with_arguments);
        self.add(launch::with_set_arguments);
        self.add(enqueue::marker);
        self.add(enqueue::barrier);
        self.add(enqueue::barrier_ext);
        self.add(enqueue::read_buffer);
        self.add(enqueue::write_buffer);
        self.add(enqueue::copy_buffer);
        self.add(enqueue::read_rect);
        self.add(enqueue::write_rect);
        self.add(enqueue::copy_rect);
        self.add(enqueue::fill_buffer);
        self.add(enqueue::map);
        self.add(enqueue::unmap);
        self.add(enqueue::copy_usm);
        self.add(enqueue::copy_usm_2d);
        self.add(enqueue::fill_usm);
        self.add(enqueue::fill_usm_2d);
        self.add(enqueue::prefetch);
        self.add(enqueue::advise);
        self.add(enqueue::write_global);
        self.add(enqueue::read_global);
        self.add(image::enqueue_read);
        self.add(image::enqueue_write);
        self.add(image::enqueue_copy);
        self.add(enqueue::timestamp);
        self.add(enqueue::native_command);
    }

    fn add_pools(&mut self) {
        self.add(pool::create);
        self.add(pool::create_on_device);
        self.add(pool::trim);
        self.add(pool::get_default);
        self.add(pool::get_current);
        self.add(pool::set_current);
        self.add(pool::set_info);
        self.add(|it: urUSMPoolRetain| retain::<pool_state::Pool>(it.pPool));
        self.add(|it: urUSMPoolRelease| pool::release(it.pPool));
        self.add(|it: urUSMPoolDestroyExp| pool::release(it.hPool));
        self.add(|it: urUSMPoolGetInfo| {
            pool::get_info(it.hPool, it.propName, it.propSize, it.pPropValue, it.pPropSizeRet)
        });
        // This function has no size for its value: the caller knows the type.
        self.add(|it: urUSMPoolGetInfoExp| {
            pool::get_info(it.hPool, it.propName, usize::MAX, it.pPropValue, it.pPropSizeRet)
        });
        self.add(pool::allocate_device);
        self.add(pool::allocate_shared);
        self.add(pool::allocate_host);
        self.add(pool::free);
    }

    fn add_bindless_images(&mut self) {
        use bindless::{on, supports};
        self.add(bindless::allocate);
        self.add(bindless::get_level);
        self.add(bindless::get_info);
        self.add(bindless::create_unsampled);
        self.add(bindless::create_sampled);
        self.add(bindless::copy_of_2025);
        self.add(bindless::copy_of_2026);
        self.add(|it: urBindlessImagesImageFreeExp| {
            on((it.hContext, it.hDevice), |all, _| all.free(it.hImageMem))
        });
        self.add(|it: urBindlessImagesMipmapFreeExp| {
            on((it.hContext, it.hDevice), |all, _| all.free(it.hMem))
        });
        self.add(|it: urBindlessImagesUnsampledImageHandleDestroyExp| {
            on((it.hContext, it.hDevice), |all, device| all.destroy_handle(device, it.hImage, false))
        });
        self.add(|it: urBindlessImagesSampledImageHandleDestroyExp| {
            on((it.hContext, it.hDevice), |all, device| all.destroy_handle(device, it.hImage, true))
        });
        self.add(|it: urBindlessImagesGetImageMemoryHandleTypeSupportExp| {
            let question = (it.imageMemHandleType, TextureUse::Memory);
            supports((it.hContext, it.hDevice), (it.pImageFormat, it.pImageDesc), question, it.pSupportedRet)
        });
        self.add(|it: urBindlessImagesGetImageUnsampledHandleSupportExp| {
            let question = (it.imageMemHandleType, TextureUse::Unsampled);
            supports((it.hContext, it.hDevice), (it.pImageFormat, it.pImageDesc), question, it.pSupportedRet)
        });
        self.add(|it: urBindlessImagesGetImageSampledHandleSupportExp| {
            let question = (it.imageMemHandleType, TextureUse::Sampled);
            supports((it.hContext, it.hDevice), (it.pImageFormat, it.pImageDesc), question, it.pSupportedRet)
        });
    }

    fn add_command_buffers(&mut self) {
        use command_buffer::{CommandBuffer, append, update};
        self.add(command_buffer::create);
        self.add(command_buffer::finalize);
        self.add(command_buffer::enqueue);
        self.add(command_buffer::get_info);
        self.add(|it: urCommandBufferRetainExp| retain::<CommandBuffer>(it.hCommandBuffer));
        self.add(|it: urCommandBufferReleaseExp| release::<CommandBuffer>(it.hCommandBuffer));
        self.add(update::launches);
        self.add(append::launch_with_set_arguments);
        self.add(append::launch_with_arguments);
        self.add(append::copy_usm);
        self.add(append::fill_usm);
        self.add(append::fill_buffer);
        self.add(append::copy_buffer);
        self.add(append::write_buffer);
        self.add(append::read_buffer);
        self.add(append::copy_rect);
        self.add(append::write_rect);
        self.add(append::read_rect);
        self.add(append::prefetch);
        self.add(append::advise);
    }
}
