//! Finds the PTX in what a program loads: PTX itself, a fat binary, or a cubin that was built with line information.

mod cubin;
mod fat_binary;

use super::MAX_TEXT;

/// How many of an image's first bytes [`Format::of`] needs, unless the image is text.
pub const HEADER_BYTES: usize = 64;

/// What kind of image a program loads. No image states its length anywhere else than in its first bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The struct that the CUDA runtime registers. Its second word is the address of a fat binary.
    Wrapper,
    /// A fat binary or a cubin, of this many bytes.
    Binary(u64),
    /// PTX, which ends with a zero.
    Text,
}

impl Format {
    /// The format of the image that starts with `header`.
    pub fn of(header: &[u8]) -> Format {
        match number::<4>(header, 0) {
            Some(fat_binary::WRAPPER_MAGIC) => Format::Wrapper,
            Some(fat_binary::MAGIC) => Format::Binary(fat_binary::length(header).unwrap_or(0)),
            Some(cubin::MAGIC) => Format::Binary(cubin::length(header).unwrap_or(0)),
            _ => Format::Text,
        }
    }
}

/// The little-endian number of `N` bytes at `offset`.
fn number<const N: usize>(bytes: &[u8], offset: usize) -> Option<u64> {
    let digits: &[u8; N] = bytes.get(offset..)?.first_chunk()?;
    Some(digits.iter().rev().fold(0, |number, &digit| number << 8 | u64::from(digit)))
}

/// Whether [`ptx`] can find anything in `image`. It unpacks nothing, so it is cheap enough to ask at every load.
pub fn may_have_ptx(image: &[u8]) -> bool {
    match number::<4>(image, 0) {
        Some(fat_binary::MAGIC) => fat_binary::entries(image).any(|entry| entry.may_have_ptx()),
        Some(cubin::MAGIC) => cubin::has_ptx(image),
        _ => true,
    }
}

/// The texts in `image` that a kernel may have been built from, if that was for `architecture`, such as 90. PTX for
/// another architecture won't do: its source may have taken other paths.
pub fn ptx(image: &[u8], architecture: u32) -> Vec<String> {
    match number::<4>(image, 0) {
        Some(fat_binary::MAGIC) => fat_binary::ptx(image, architecture),
        Some(cubin::MAGIC) => cubin::ptx(image).into_iter().collect(),
        _ => text(image).into_iter().collect(),
    }
}

/// The texts in `image` for the newest architecture that it has any for.
pub fn newest_ptx(image: &[u8]) -> Vec<String> {
    let is_fat = number::<4>(image, 0) == Some(fat_binary::MAGIC);
    let entries = is_fat.then(|| fat_binary::entries(image)).into_iter().flatten();
    let newest = entries.filter(|entry| entry.may_have_ptx()).map(|entry| entry.architecture).max();
    ptx(image, newest.unwrap_or(0) as u32)
}

fn text(bytes: &[u8]) -> Option<String> {
    let text = bytes.split(|&byte| byte == 0).next().filter(|text| text.len() <= MAX_TEXT)?;
    Some(String::from_utf8_lossy(text).into_owned())
}
