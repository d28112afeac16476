//! Device selection, on a pretended machine with an NVIDIA GPU.

use offtrace_mock::{Mock, gpu};
use offtrace_runtime::hal::{DeviceProperties, Version, ur};
use offtrace_runtime::selection::{Allowlist, Filters, Selector};
use offtrace_runtime::{Backend, Device, Runtime};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn machine(selector: Option<&str>, allowlist: Option<&str>) -> Runtime {
    let cpu = DeviceProperties { device_type: ur::UR_DEVICE_TYPE_CPU, vendor_id: 0x8086, ..gpu("Xeon") };
    let old = DeviceProperties { version: Version(1, 1), ..gpu("Relic") };
    let opencl = Mock::posing_as(Backend::OpenCl).platform("Intel(R) OpenCL", "Intel", [cpu, old]).platform(
        "NVIDIA CUDA",
        "NVIDIA Corporation",
        [gpu("H100 over OpenCL")],
    );
    let cuda = Mock::posing_as(Backend::Cuda).platform("CUDA", "NVIDIA", [gpu("H100")]);
    let filters = Filters {
        selector: selector.map(|text| Selector::parse(text).unwrap()),
        allowlist: allowlist.map(|text| Allowlist::parse(text).unwrap()),
    };
    Runtime::with_adapters(vec![Box::new(opencl), Box::new(cuda)], filters).unwrap()
}

fn names(devices: Vec<Device>) -> Vec<String> {
    devices.iter().map(|device| device.properties().name.clone()).collect()
}

fn selected(selector: &str) -> Vec<String> {
    names(machine(Some(selector), None).devices().unwrap())
}

#[test]
fn nvidias_opencl_is_hidden_behind_cuda_with_a_reason_until_a_selector_names_it() {
    let runtime = machine(None, None);
    assert_eq!(names(runtime.devices().unwrap()), ["H100", "Xeon"]);
    let (.., hidden) = runtime.survey().unwrap().devices.into_iter().find(|(.., it)| it.is_hidden).unwrap();
    assert!(
        hidden.scores.iter().any(|score| score.points < 0 && score.reason.contains("ONEAPI_DEVICE_SELECTOR"))
    );
    assert_eq!(selected("*:gpu"), ["H100"]);
    assert_eq!(selected("opencl:gpu"), ["H100 over OpenCL"]);
}

#[test]
fn selectors_pick_by_backend_type_and_index_and_discard() {
    assert_eq!(selected("OpenCL:0,2"), ["H100 over OpenCL", "Xeon"]);
    assert_eq!(selected("!cuda:*"), ["Xeon"]);
    assert_eq!(selected("*:*; !*:cpu"), ["H100"]);
    assert_eq!(selected("level_zero:*;cuda:0.*"), ["H100"]);
}

#[test]
fn an_allowlist_needs_all_conditions_of_one_entry() {
    let allowed = |list| names(machine(None, Some(list)).devices().unwrap());
    assert_eq!(allowed("DeviceVendorId:0x8086,DeviceType:cpu"), ["Xeon"]);
    assert_eq!(allowed("DeviceVendorId:0x8086,DeviceType:gpu"), [""; 0]);
    assert_eq!(allowed("DeviceName:{{(A|H)[0-9]{2,3}}}|PlatformName:{{Intel}}"), ["H100"]);
}

#[test]
fn any_negative_score_rejects_whatever_the_others() {
    let devices =
        machine(None, None).devices_by(|device| if device.backend() == Backend::Cuda { -1 } else { 0 });
    assert_eq!(names(devices.unwrap()), ["Xeon"]);
}

#[test]
fn with_no_device_left_the_error_says_why_for_each() {
    let error = machine(Some("hip:*"), None).default_device().err().unwrap().to_string();
    assert!(
        error.contains("Xeon: it matches no term") && error.contains("Relic: OpenCL 1.1 is older"),
        "{error}"
    );
}

#[test]
fn bad_filters_name_their_fault() {
    let problem = |text| Selector::parse(text).unwrap_err().to_string();
    assert_eq!(
        problem("opncl:*"),
        "ONEAPI_DEVICE_SELECTOR: there is no backend `opncl`; did you mean opencl?"
    );
    assert!(problem("gpu").contains("`gpu` is not BACKEND:DEVICES"));
    assert!(problem("cuda:-1").contains("`-1` is not a device"));
    let problem = |text| Allowlist::parse(text).unwrap_err().to_string();
    assert!(problem("DeviceNam:{{x}}").ends_with("did you mean DeviceName?"));
    assert!(problem("DeviceName:{{x").contains("lacks its `}}`"));
    assert!(problem("DeviceName:{{(}}").contains("no regular expression"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_a_filter_or_an_error_that_names_its_variable(
        parts in prop::collection::vec(
            prop::sample::select(&["!", "*", ":", ";", ",", ".", "|", "{{", "}}", "é", "0", " ", "cuda", "gpu", "DeviceName"][..]),
            0..12,
        )
    ) {
        let text = parts.concat();
        if let Err(error) = Selector::parse(&text) {
            prop_assert!(error.to_string().starts_with("ONEAPI_DEVICE_SELECTOR: "));
        }
        if let Err(error) = Allowlist::parse(&text) {
            prop_assert!(error.to_string().starts_with("SYCL_DEVICE_ALLOWLIST: "));
        }
    }

    #[test]
    fn a_term_and_its_negation_split_the_devices(
        backend in prop::sample::select(&["*", "cuda", "hip"][..]),
        device in prop::sample::select(&["*", "cpu", "gpu", "0", "1", "0,gpu"][..]),
    ) {
        let mut both = [selected(&format!("{backend}:{device}")), selected(&format!("!{backend}:{device}"))].concat();
        both.sort();
        prop_assert_eq!(both, ["H100", "Xeon"]);
    }

    #[test]
    fn versions_compare_as_numbers(a in (0..30u32, 0..30u32), b in (0..30u32, 0..30u32)) {
        let version = |(major, minor): (u32, u32)| Version::find(&format!("OpenCL {major}.{minor} (Build 7)")).unwrap();
        prop_assert_eq!(version(a).cmp(&version(b)), a.cmp(&b));
    }
}
