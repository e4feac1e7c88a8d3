//! What the dynamic loader reads from an ELF file.

use object::{
    Endianness, ReadRef, elf,
    read::elf::{Dyn, FileHeader, ProgramHeader, SectionHeader, Sym},
};

use crate::util::{
    binary::image::{Binary, Damage, Symbols},
    error::Result,
};

type Header = elf::FileHeader64<Endianness>;

fn header<'a>(data: impl ReadRef<'a>) -> Result<(&'a Header, Endianness), Damage> {
    let header = Header::parse(data).map_err(|_| Damage::WrongFormat("a 64-bit ELF file".into()))?;
    Ok((header, header.endian().map_err(Damage::unreadable)?))
}

pub fn parse<'a>(data: impl ReadRef<'a>) -> Result<Binary, Damage> {
    let (header, endian) = header(data)?;
    let length = data.len().map_err(|()| Damage::unreadable("it has no length"))?;
    let segments = header.program_headers(endian, data).map_err(|_| Damage::Headers)?;
    let loaded: Vec<_> = segments.iter().filter(|segment| segment.p_type(endian) == elf::PT_LOAD).collect();
    let ends = loaded.iter().map(|segment| segment.p_offset(endian).saturating_add(segment.p_filesz(endian)));
    let needed = ends.max().unwrap_or(0);
    if needed > length {
        return Err(Damage::Truncated { length, needed });
    }
    let mut binary = Binary::default();
    let stack = segments.iter().position(|segment| segment.p_type(endian) == elf::PT_GNU_STACK);
    binary.stack_flags = stack.map(|index| header.e_phoff(endian) + (index * size_of_val(&segments[0])) as u64 + 4);
    binary.has_executable_stack = stack.is_some_and(|index| segments[index].p_flags(endian) & elf::PF_X != 0);

    let entries = segments
        .iter()
        .find_map(|segment| segment.dynamic(endian, data).transpose())
        .transpose()
        .map_err(Damage::unreadable)?
        .unwrap_or_default();
    let entries = || entries.iter().take_while(|entry| entry.d_tag(endian) != u64::from(elf::DT_NULL)).take(4096);
    let strings = entries().find(|entry| entry.tag32(endian) == Some(elf::DT_STRTAB)).and_then(|entry| {
        let inside = |segment: &&elf::ProgramHeader64<_>| {
            entry.d_val(endian).checked_sub(segment.p_vaddr(endian)).filter(|offset| *offset < segment.p_filesz(endian))
        };
        loaded.iter().find_map(|segment| Some(inside(segment)? + segment.p_offset(endian)))
    });
    for entry in entries() {
        let text = || -> Result<String, Damage> {
            let start =
                strings.and_then(|strings| strings.checked_add(entry.d_val(endian))).filter(|start| *start < length);
            let bytes = start.and_then(|start| data.read_bytes_at_until(start..length, 0).ok()).ok_or(Damage::Names)?;
            Ok(String::from_utf8_lossy(bytes).into_owned())
        };
        match entry.tag32(endian) {
            Some(elf::DT_NEEDED) => binary.needed.push(text()?),
            Some(elf::DT_SONAME) => binary.soname = Some(text()?),
            Some(elf::DT_RPATH) => binary.rpath = text()?.split(':').map(String::from).collect(),
            Some(elf::DT_RUNPATH) => binary.runpath = text()?.split(':').map(String::from).collect(),
            _ => {}
        }
    }
    // The loader ignores sections, so damage to them does not make the library unusable.
    let section =
        header.sections(endian, data).ok().and_then(|sections| sections.section_by_name(endian, b".nv_fatbin"));
    binary.fatbin = section
        .and_then(|(_, section)| section.file_range(endian))
        .map(|(start, size)| start..start.saturating_add(size));
    Ok(binary)
}

/// The processor and the glibc that a program or a library was linked for.
pub struct Needs {
    /// Such as `object::elf::EM_X86_64`.
    pub machine: u16,
    /// The newest version of glibc that a symbol is bound to, as its numbers.
    pub glibc: Option<Vec<u32>>,
}

/// `None` for anything but a 64-bit ELF file.
pub fn needs<'a>(data: impl ReadRef<'a>) -> Option<Needs> {
    let (header, endian) = header(data).ok()?;
    let names = needed_versions(header, endian, data).unwrap_or_default();
    let numbers = |name: &String| name.strip_prefix("GLIBC_")?.split('.').map(|part| part.parse().ok()).collect();
    Some(Needs { machine: header.e_machine(endian), glibc: names.iter().filter_map(numbers).max() })
}

fn needed_versions<'a>(header: &Header, endian: Endianness, data: impl ReadRef<'a>) -> Option<Vec<String>> {
    let sections = header.sections(endian, data).ok()?;
    let (mut libraries, link) = sections.gnu_verneed(endian, data).ok()??;
    let strings = sections.strings(endian, data, link).ok()?;
    let mut names = Vec::new();
    while let Some((_, mut versions)) = libraries.next().ok()? {
        while let Some(version) = versions.next().ok()? {
            // The loader does without a weak one.
            if version.vna_flags.get(endian) & elf::VER_FLG_WEAK == 0 {
                names.push(String::from_utf8_lossy(version.name(endian, strings).ok()?).into_owned());
            }
        }
    }
    Some(names)
}

pub fn symbols<'a>(data: impl ReadRef<'a>, wanted: impl Fn(&[u8]) -> bool) -> Option<Symbols> {
    let (header, endian) = header(data).ok()?;
    let sections = header.sections(endian, data).ok()?;
    let table = sections.symbols(endian, data, elf::SHT_DYNSYM).ok()?;
    let names = sections.section(table.string_section()).ok()?.data(endian, data).ok()?;
    let mut symbols = Symbols::default();
    for symbol in table.iter() {
        let name = std::ffi::CStr::from_bytes_until_nul(names.get(symbol.st_name(endian) as usize..)?).ok()?;
        match (wanted(name.to_bytes()), symbol.is_undefined(endian)) {
            (true, false) => symbols.defined.push(name.to_string_lossy().into()),
            (true, true) if !symbol.is_weak() => symbols.required.push(name.to_string_lossy().into()),
            _ => {}
        }
    }
    Some(symbols)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    fn sample() -> Vec<u8> {
        std::fs::read("/bin/sh").unwrap()
    }

    #[test]
    fn a_program_names_its_libraries_and_a_cut_one_says_so() {
        let bytes = sample();
        assert!(parse(&bytes[..]).unwrap().needed.iter().any(|name| name.starts_with("libc.")));
        assert!(parse(&bytes[..bytes.len() / 2]).unwrap_err().is_truncation());
    }

    #[test]
    fn no_damage_panics() {
        let clean = sample();
        let mut random = fastrand::Rng::with_seed(5);
        let mut refused = 0;
        for _ in 0..3000 {
            let mut bytes = clean.clone();
            for _ in 0..random.usize(1..20) {
                // The headers are at the start, and the dynamic and section tables near the end.
                let place = if random.bool() { random.usize(..1024) } else { bytes.len() - random.usize(8..12_000) };
                let fill = [0, 0xff, random.u8(..)][random.usize(..3)];
                bytes[place..place + random.usize(1..=8)].fill(fill);
            }
            symbols(&bytes[..], |_| true);
            needs(&bytes[..]);
            refused += usize::from(parse(&bytes[..]).is_err());
        }
        assert!((100..2900).contains(&refused), "{refused}");
    }
}
