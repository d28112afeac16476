//! A stand-in in front of an installed library, of which a machine may have any release or none.

use super::{Doors, search};
use crate::library::{DriverLink, StandIn};
use anyhow::{Context, Result};
use object::read::elf::{ElfFile64, SectionHeader};
use object::{Endianness, Object, ObjectSymbol, elf};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// The stand-in with this soname, and the name of its link to the real library.
macro_rules! linked_stand_in {
    ($soname:literal) => {
        (
            $crate::library::StandIn {
                soname: $soname,
                bytes: include_bytes!(concat!(env!("OUT_DIR"), "/", $soname)),
            },
            env!(concat!("DRIVER_LINK_OF_", $soname)),
        )
    };
}
pub(super) use linked_stand_in;

impl Doors<'_> {
    /// Puts a stand-in in front of the library of its name, if the program would find one.
    pub(super) fn stand_before(&mut self, (stand_in, link): (StandIn, &'static str)) -> Result<()> {
        let linked = self.program.and_then(|program| search::linked_to(program, stand_in.soname));
        let Some(real) = linked.clone().or_else(|| search::on_library_path(stand_in.soname)) else {
            return Ok(());
        };
        let path = self.unpack_before((stand_in, link), &real)?;
        let folder = path.parent().context("a stand-in has a folder")?.to_owned();
        self.prepend("LD_LIBRARY_PATH", &folder);
        // A program's own RPATH comes before the library path. One that isn't linked to the library may bring another copy.
        if linked.is_some() {
            self.prepend("LD_PRELOAD", path);
        }
        Ok(())
    }

    /// Unpacks a stand-in for the library at `real`, and returns its path.
    pub(super) fn unpack_before(
        &self,
        (stand_in, name): (StandIn, &'static str),
        real: &Path,
    ) -> Result<PathBuf> {
        let narrowed = with_exports_of(real, stand_in.bytes)
            .with_context(|| format!("cannot read {}", real.display()))?;
        self.library
            .stand_in(StandIn { bytes: narrowed.leak(), ..stand_in }, Some(DriverLink { name, target: real }))
    }
}

/// `stand_in` without the functions that the library at `real` lacks. Programs look a function up to learn the release.
fn with_exports_of(real: &Path, stand_in: &[u8]) -> Result<Vec<u8>> {
    let file = object::ReadCache::new(std::fs::File::open(real)?);
    let real = ElfFile64::<Endianness, _>::parse(&file)?;
    let defined = real.dynamic_symbols().filter(|symbol| symbol.is_definition());
    let exports: HashSet<&[u8]> = defined.filter_map(|symbol| symbol.name_bytes().ok()).collect();

    let (ours, mut bytes) = (ElfFile64::<Endianness>::parse(stand_in)?, stand_in.to_vec());
    let table = ours.section_by_name(".dynsym").context("a stand-in has symbols")?;
    let start = table.elf_section_header().sh_offset(ours.endian()) as usize;
    for symbol in ours
        .dynamic_symbols()
        .filter(|symbol| symbol.kind() == object::SymbolKind::Text && symbol.is_definition())
    {
        let name = symbol.name_bytes()?;
        if !exports.contains(name) && !name.starts_with(b"__asan") {
            // The dynamic linker skips a symbol whose value is zero.
            let value = start
                + symbol.index().0 * size_of::<elf::Sym64<Endianness>>()
                + std::mem::offset_of!(elf::Sym64<Endianness>, st_value);
            bytes[value..value + 8].fill(0);
        }
    }
    Ok(bytes)
}
