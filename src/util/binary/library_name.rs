//! The file names of shared libraries.

pub fn is_dll(file_name: &str) -> bool {
    file_name
        .rsplit_once('.')
        .is_some_and(|(_, end)| end.eq_ignore_ascii_case("dll") || end.eq_ignore_ascii_case("pyd"))
}

/// `cudart` for `libcudart-1b201d85.so.10.1`, and for `cudart64_101.dll`.
pub fn stem(file_name: &str) -> &str {
    if is_dll(file_name) {
        let stem = file_name.split('.').next().unwrap_or(file_name);
        let numbers = stem
            .match_indices('_')
            .map(|(at, _)| at)
            .find(|at| stem[at + 1..].starts_with(|c: char| c.is_ascii_digit()));
        return stem[..numbers.unwrap_or(stem.len())].trim_end_matches("64");
    }
    let file_name = file_name.strip_prefix("lib").unwrap_or_default();
    let stem = file_name.split(".so").next().unwrap_or(file_name);
    stem.rsplit_once('-')
        .filter(|(_, hash)| hash.len() == 8 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .map_or(stem, |(stem, _)| stem)
}

pub fn is_shared_library(file_name: &str) -> bool {
    file_name.ends_with(".so")
        || is_dll(file_name)
        || file_name
            .split_once(".so.")
            .is_some_and(|(_, version)| version.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'))
}

/// `libcudnn.so.8` for `libcudnn.so.8.2.1`: what two files share when one can stand in for the other.
pub fn family(file_name: &str) -> &str {
    let major_ends = file_name.find(".so.").and_then(|at| Some(at + 4 + file_name[at + 4..].find('.')?));
    &file_name[..major_ends.unwrap_or(file_name.len())]
}
