//! What Windows's loader reads from a DLL.
//!
//! Tables are read entry by entry: they lie in sections of hundreds of megabytes.

use object::{
    LittleEndian as LE, Pod, ReadRef, U32, U64, pe,
    read::pe::{DataDirectories, ImageNtHeaders, SectionTable},
};

use crate::util::{
    binary::image::{Binary, Damage, Symbols},
    error::Result,
};

/// Section names have eight bytes, so `.nv_fatbin` is cut.
const FATBIN: &[u8] = b".nv_fatb";
const MOST_DLLS: u32 = 4096;
const MOST_SYMBOLS: u32 = 1 << 18;
const BY_NUMBER: u64 = 1 << 63;

struct Image<'a, R> {
    data: R,
    sections: SectionTable<'a>,
    tables: DataDirectories<'a>,
}

impl<'a, R: ReadRef<'a>> Image<'a, R> {
    fn open(data: R) -> Result<Self, Damage> {
        let mut offset = pe::ImageDosHeader::parse(data)
            .map_err(|_| Damage::WrongFormat("a Windows library".into()))?
            .nt_headers_offset()
            .into();
        let (headers, tables) = pe::ImageNtHeaders64::parse(data, &mut offset)
            .map_err(|_| Damage::WrongFormat("a 64-bit Windows library".into()))?;
        let sections = headers.sections(data, offset).map_err(|_| Damage::Headers)?;
        let length = data.len().map_err(|()| Damage::unreadable("it has no length"))?;
        match sections.max_section_file_offset() {
            needed if needed > length => Err(Damage::Truncated { length, needed }),
            _ => Ok(Self { data, sections, tables }),
        }
    }

    fn entry<T: Pod>(&self, table: u32, index: u32) -> Option<&'a T> {
        let address = table.checked_add(index.checked_mul(size_of::<T>() as u32)?)?;
        self.data.read_at(self.sections.pe_file_range_at(address)?.0.into()).ok()
    }

    fn text(&self, address: u32) -> Option<String> {
        let (start, room) = self.sections.pe_file_range_at(address)?;
        let bytes = self.data.read_bytes_at_until(start.into()..u64::from(start) + u64::from(room), 0).ok()?;
        Some(String::from_utf8_lossy(bytes).into_owned())
    }

    fn table<T: Pod>(&self, kind: usize) -> impl Iterator<Item = &'a T> {
        let start = self.tables.get(kind).map(|table| table.virtual_address.get(LE));
        (0..MOST_DLLS).map_while(move |index| self.entry(start?, index))
    }

    fn imports(&self) -> impl Iterator<Item = &'a pe::ImageImportDescriptor> {
        self.table::<pe::ImageImportDescriptor>(pe::IMAGE_DIRECTORY_ENTRY_IMPORT)
            .take_while(|import| import.name.get(LE) != 0)
    }

    /// What it takes by name from one DLL.
    fn taken(&self, import: &pe::ImageImportDescriptor) -> impl Iterator<Item = String> {
        let list =
            Some(import.original_first_thunk.get(LE)).filter(|list| *list != 0).unwrap_or(import.first_thunk.get(LE));
        let thunks = (0..MOST_SYMBOLS)
            .map_while(move |index| Some(self.entry::<U64<LE>>(list, index)?.get(LE)).filter(|thunk| *thunk != 0));
        // Each name follows a hint of two bytes.
        thunks.filter(|thunk| thunk & BY_NUMBER == 0).filter_map(|thunk| self.text((thunk as u32).checked_add(2)?))
    }

    fn exports(&self) -> impl Iterator<Item = String> {
        let directory = self.table::<pe::ImageExportDirectory>(pe::IMAGE_DIRECTORY_ENTRY_EXPORT).next();
        let (names, count) =
            directory.map_or((0, 0), |all| (all.address_of_names.get(LE), all.number_of_names.get(LE)));
        (0..count.min(MOST_SYMBOLS))
            .map_while(move |index| self.entry::<U32<LE>>(names, index))
            .filter_map(|name| self.text(name.get(LE)))
    }
}

pub fn parse<'a>(data: impl ReadRef<'a>) -> Result<Binary, Damage> {
    let image = Image::open(data)?;
    let name = |address: u32| image.text(address).ok_or(Damage::Names);
    let delayed = image.table::<pe::ImageDelayloadDescriptor>(pe::IMAGE_DIRECTORY_ENTRY_DELAY_IMPORT);
    let fatbin =
        image.sections.iter().find(|section| section.raw_name() == FATBIN).map(|section| section.pe_file_range());
    Ok(Binary {
        needed: image.imports().map(|import| name(import.name.get(LE))).collect::<Result<_, _>>()?,
        delayed: delayed
            .map(|import| import.dll_name_rva.get(LE))
            .take_while(|address| *address != 0)
            .map(name)
            .collect::<Result<_, _>>()?,
        fatbin: fatbin.map(|(start, size)| start.into()..u64::from(start) + u64::from(size)),
        ..Binary::default()
    })
}

pub fn symbols<'a>(data: impl ReadRef<'a>, wanted: impl Fn(&[u8]) -> bool) -> Option<Symbols> {
    let image = Image::open(data).ok()?;
    let wanted = |name: &String| wanted(name.as_bytes());
    let required =
        image.imports().flat_map(|import| image.taken(import)).take(MOST_SYMBOLS as usize).filter(wanted).collect();
    Some(Symbols { defined: image.exports().filter(wanted).collect(), required })
}

/// The first function that `importer` takes from the DLL `name`, and `exporter` lacks.
pub fn first_unbound<'a, 'b>(importer: impl ReadRef<'a>, name: &str, exporter: impl ReadRef<'b>) -> Option<String> {
    let importer = Image::open(importer).ok()?;
    let exporter = Image::open(exporter).ok()?;
    let import = importer
        .imports()
        .find(|import| importer.text(import.name.get(LE)).is_some_and(|dll| dll.eq_ignore_ascii_case(name)))?;
    let offered: std::collections::HashSet<_> = exporter.exports().collect();
    importer.taken(import).find(|symbol| !offered.contains(symbol))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A real program, on every system: the launcher that rattler carries for entry points.
    fn sample() -> &'static [u8] {
        rattler::install::get_windows_launcher(&rattler_conda_types::Subdir::Win64)
    }

    #[test]
    fn a_program_names_its_dlls_and_a_cut_one_says_so() {
        assert!(parse(sample()).unwrap().needed.iter().any(|name| name.eq_ignore_ascii_case("kernel32.dll")));
        assert_eq!(symbols(sample(), |name| name == b"CreateProcessW").unwrap().required, ["CreateProcessW"]);
        assert!(first_unbound(sample(), "kernel32.dll", sample()).is_some());
        assert!(parse(&sample()[..4096]).unwrap_err().is_truncation());
        let narrow = rattler::install::get_windows_launcher(&rattler_conda_types::Subdir::Win32);
        assert!(parse(narrow).unwrap_err().to_string().contains("64-bit"));
    }

    #[test]
    fn no_damage_panics() {
        let mut random = fastrand::Rng::with_seed(7);
        let damaged = (0..3000).map(|_| {
            let mut bytes = sample().to_vec();
            for _ in 0..random.usize(1..20) {
                let end = if random.bool() { 800 } else { bytes.len() - 8 };
                let place = random.usize(..end);
                bytes[place..place + random.usize(1..=8)].fill([0, 0xff, random.u8(..)][random.usize(..3)]);
            }
            symbols(&bytes[..], |_| true);
            parse(&bytes[..])
        });
        assert!((100..2900).contains(&damaged.filter(Result::is_err).count()));
    }
}
