//! What the kernels of a binary for NVIDIA do with their pointer parameters, in the terms of `spirv`.

use crate::kernel_summary::{Kernels, Summary, Use, Words};
use crate::model::Reading;
use offtrace_core::query::host;
use offtrace_kernels::ptx::image::{self, Format};
use offtrace_kernels::ptx::uses::{self, KernelUse, ParameterUse};

/// Reading a larger binary would delay the program for long enough to notice.
const MAX_BYTES: usize = 8 << 20;

/// The kernels of the binary at `address`; none if it has no PTX.
pub fn kernels(address: u64, length: usize) -> Kernels {
    let bytes =
        (length <= MAX_BYTES).then(|| host::copy_of(address..address.saturating_add(length as u64)).ok());
    let is_whole =
        |bytes: &Vec<u8>| !matches!(Format::of(bytes), Format::Binary(stated) if stated > length as u64);
    let texts = bytes.flatten().filter(is_whole).map(|bytes| image::newest_ptx(&bytes)).unwrap_or_default();
    let kernels = texts.iter().flat_map(|text| uses::of_kernels(text));
    Kernels(kernels.map(|(name, kernel)| (name, summary(&kernel))).collect())
}

fn summary(kernel: &KernelUse) -> Summary {
    Summary {
        parameters: kernel.parameters.iter().map(use_of).collect(),
        pointer_words: kernel.parameters.iter().map(|parameter| Words::of(&parameter.words)).collect(),
        has_hidden_pointers: kernel.has_hidden_pointers,
        talks_to_host: kernel.talks_to_host,
        ..Summary::default()
    }
}

fn use_of(parameter: &ParameterUse) -> Use {
    let ParameterUse { reads, writes, reads_start, writes_start, escapes, .. } = *parameter;
    let reading = match (parameter.always_reads, reads || escapes) {
        (true, _) => Reading::Always,
        (false, true) => Reading::Conditionally,
        (false, false) => Reading::Never,
    };
    Use { reads, writes, reads_start, writes_start, escapes, reading, ..Use::default() }
}
