//! The suite over an adapter from elsewhere, and the page that its results make.

use crate::device_of;
use offtrace_runtime::conformance::{CHECKS, Code, Outcome, Suite, support_page};
use offtrace_runtime::hal::{self, Allocation, Command, Submission};
use offtrace_runtime::{Backend, Device, Result, UsmKind, built_in};

/// The names of the checks whose outcome `is` picks.
fn checks(device: &Device, is: impl Fn(&Outcome) -> bool) -> Vec<String> {
    let suite = Suite::new(device, Code::of(device.backend())).unwrap();
    CHECKS.iter().filter(|check| is(&suite.run(check))).map(|check| check.name.into()).collect()
}

/// Another author's adapter, over the host's. Its copies forget the pitch of their target.
struct Careless<T: ?Sized>(Box<T>);

impl<T: ?Sized + Send + Sync + 'static> hal::Object for Careless<T> {}

impl hal::Adapter for Careless<dyn hal::Adapter> {
    fn backend(&self) -> Backend {
        Backend::Other("careless")
    }

    fn platforms(&self) -> Result<Vec<Box<dyn hal::Platform>>> {
        Ok(self.0.platforms()?.into_iter().map(|platform| Box::new(Careless(platform)) as _).collect())
    }
}

impl hal::Platform for Careless<dyn hal::Platform> {
    fn properties(&self) -> &hal::PlatformProperties {
        self.0.properties()
    }

    fn devices(&self) -> Result<Vec<Box<dyn hal::Device>>> {
        self.0.devices()
    }

    fn create_context(&self, devices: &[&dyn hal::Device]) -> Result<Box<dyn hal::Context>> {
        Ok(Box::new(Careless(self.0.create_context(devices)?)))
    }
}

impl hal::Context for Careless<dyn hal::Context> {
    fn create_queue(&self, device: &dyn hal::Device, flags: u32) -> Result<Box<dyn hal::Queue>> {
        Ok(Box::new(Careless(self.0.create_queue(device, flags)?)))
    }

    unsafe fn create_buffer(&self, flags: u32, size: usize, host: *mut u8) -> Result<Box<dyn hal::Buffer>> {
        // SAFETY: the caller's promise.
        unsafe { self.0.create_buffer(flags, size, host) }
    }

    fn allocate(
        &self,
        kind: UsmKind,
        device: Option<&dyn hal::Device>,
        size: usize,
        align: usize,
    ) -> Result<usize> {
        self.0.allocate(kind, device, size, align)
    }

    unsafe fn free(&self, allocation: &Allocation) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.0.free(allocation) }
    }

    unsafe fn create_program(
        &self,
        code: hal::Code,
        metadata: &[hal::Metadata],
    ) -> Result<Box<dyn hal::Program>> {
        // SAFETY: the caller's promise.
        unsafe { self.0.create_program(code, metadata) }
    }
}

impl hal::Queue for Careless<dyn hal::Queue> {
    fn flags(&self) -> u32 {
        self.0.flags()
    }

    unsafe fn submit(&self, submission: &Submission) -> Result<Option<Box<dyn hal::Event>>> {
        let mut submission = *submission;
        if let Command::Copy { to, extent, .. } = &mut submission.command {
            to.row_pitch = extent[0];
        }
        // SAFETY: the caller's promise; packed rows lie inside the box that was meant.
        unsafe { self.0.submit(&submission) }
    }

    fn finish(&self) -> Result<()> {
        self.0.finish()
    }
}

#[test]
fn an_adapter_from_elsewhere_fails_exactly_the_check_for_its_bug() {
    let device = device_of(Box::new(Careless(built_in(Backend::Host).unwrap())));
    assert_eq!(checks(&device, |outcome| matches!(outcome, Outcome::Failed(_))), ["pitched-copies"]);
}

#[test]
fn the_support_page_is_up_to_date() {
    let lacking = |backend| {
        checks(&device_of(built_in(backend).unwrap()), |outcome| match outcome {
            Outcome::Failed(why) => panic!("{backend:?}: {why}"),
            outcome => *outcome != Outcome::Passed,
        })
    };
    let mut adapters: Vec<_> =
        [Backend::Host, Backend::Mock, Backend::OpenCl].map(|it| (it.name(), lacking(it))).into();
    // Each of these adapters has a test of the suite, on its mock or test driver, that asserts its list.
    for (name, lacking) in [
        ("cuda", "sub-devices images"),
        (
            "level_zero",
            "sub-devices images bindless-images virtual-memory timestamp-commands native-commands group-advice",
        ),
        ("hip", "sub-devices images bindless-images linking native-handles"),
    ] {
        adapters.push((name, lacking.split(' ').map(String::from).collect()));
    }
    let (page, path) =
        (support_page(&adapters), concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/ur-support.md"));
    if let Some(target) = std::env::var_os("WRITE_SUPPORT_PAGE") {
        return std::fs::write(target, page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run this test with WRITE_SUPPORT_PAGE={path}");
}
