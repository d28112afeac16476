//! A fat binary: a header, and then cubins and PTX for several architectures, each with a header of its own.

use super::{MAX_TEXT, cubin, number, text};
use std::borrow::Cow;
use std::io::Read;

pub const MAGIC: u64 = 0xba55_ed50;
pub const WRAPPER_MAGIC: u64 = 0x4662_43b1;

const PTX: u64 = 1;
const CUBIN: u64 = 2;
const IS_LZ4: u64 = 0x2000;
const IS_ZSTD: u64 = 0x8000;
/// The flags of an architecture with a suffix, such as `sm_90a` or `sm_100f`.
const SUFFIXES: u64 = 0x30_0000;

pub struct Entry<'a> {
    kind: u64,
    pub architecture: u64,
    flags: u64,
    packed_bytes: usize,
    unpacked_bytes: usize,
    payload: &'a [u8],
}

pub fn length(header: &[u8]) -> Option<u64> {
    number::<2>(header, 6)?.checked_add(number::<8>(header, 8)?)
}

pub fn entries(image: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    let mut rest = number::<2>(image, 6).and_then(|start| image.get(start as usize..)).unwrap_or_default();
    std::iter::from_fn(move || {
        let (header, after) = rest.split_at_checked(number::<4>(rest, 4)? as usize)?;
        let payload;
        (payload, rest) = after.split_at_checked(number::<8>(header, 8)? as usize)?;
        Some(Entry {
            kind: number::<2>(header, 0)?,
            packed_bytes: number::<4>(header, 16)? as usize,
            architecture: number::<4>(header, 28)?,
            flags: number::<8>(header, 40)?,
            unpacked_bytes: number::<8>(header, 56).unwrap_or(0) as usize,
            payload,
        })
    })
}

pub fn ptx(image: &[u8], architecture: u32) -> Vec<String> {
    let fitting = || entries(image).filter(|entry| entry.architecture == u64::from(architecture));
    // The driver prefers a cubin to PTX, and an architecture with a suffix to the plain one.
    let suffix =
        fitting().map(|entry| (entry.kind == CUBIN, entry.flags & SUFFIXES)).max().map(|best| best.1);
    let of_kind = |kind| {
        let chosen =
            fitting().filter(move |entry| entry.kind == kind && Some(entry.flags & SUFFIXES) == suffix);
        chosen.filter_map(|entry| entry.unpack())
    };
    let texts: Vec<String> = of_kind(PTX).filter_map(|bytes| text(&bytes)).collect();
    if texts.is_empty() { of_kind(CUBIN).filter_map(|bytes| cubin::ptx(&bytes)).collect() } else { texts }
}

impl<'a> Entry<'a> {
    pub fn may_have_ptx(&self) -> bool {
        self.kind == PTX || self.kind == CUBIN && cubin::has_ptx(self.payload)
    }

    fn unpack(&self) -> Option<Cow<'a, [u8]>> {
        if self.flags & (IS_LZ4 | IS_ZSTD) == 0 {
            return Some(self.payload.into());
        }
        let packed = self.payload.get(..self.packed_bytes).filter(|_| self.unpacked_bytes <= MAX_TEXT)?;
        let mut bytes = vec![0; self.unpacked_bytes];
        if self.flags & IS_LZ4 != 0 {
            lz4_flex::block::decompress_into(packed, &mut bytes).ok()?;
        } else {
            ruzstd::decoding::StreamingDecoder::new(packed).ok()?.read_exact(&mut bytes).ok()?;
        }
        Some(bytes.into())
    }
}
