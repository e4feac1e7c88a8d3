//! `environment.yml`, with what mamba and conda-lock add to it.

use std::path::Path;

use rattler_conda_types::Subdir;

use crate::{
    catalog::lookup::Catalog,
    discover::{formats::declared::Declared, manifest_file, repairs::Repairs, requirements_file},
    model::error::Result,
    regex,
};

pub fn read(file: &str, text: &str, folder: &Path, platform: Subdir, catalog: &Catalog) -> Result<Declared> {
    let mut repairs = Repairs::default();
    let selected = with_selectors_applied(text, platform, &mut repairs);
    let mut manifest = manifest_file::parse_foreign(file, &selected, folder, catalog, &mut repairs)?;
    let differs = |other: &mut Subdir| with_selectors_applied(text, *other, &mut Repairs::default()) != selected;
    for other in manifest.platforms.extract_if(.., differs) {
        repairs.drop(
            format!("the platform {other}"),
            "its selectors choose other packages, and cuenv.yaml has one list for all",
        );
    }
    let pip = requirements_file::gather(&std::mem::take(&mut manifest.pip), folder)?;
    Ok(Declared { manifest, pip, repairs, ..Declared::default() })
}

/// Decides `- sel(linux): a` and `- a  # [linux]`. Every line keeps its number.
fn with_selectors_applied(text: &str, platform: Subdir, repairs: &mut Repairs) -> String {
    let mambas = regex!(r"^(?<start>\s*- +)sel\((?<selector>\w+)\): *(?<entry>.+)$");
    let conda_locks = regex!(
        r"^(?<start>\s*- +)(?<entry>[^#]+?)\s+# *\[(?<selector>(not )?(linux|unix|osx|win|aarch|arm|ppc)\w*)\]\s*$"
    );
    let mut selected = String::new();
    for line in text.lines() {
        match mambas.captures(line).or_else(|| conda_locks.captures(line)) {
            None => selected += line,
            Some(found) if selects(&found["selector"], platform) => {
                selected += &format!("{}{}", &found["start"], &found["entry"])
            }
            Some(found) => repairs.drop(&found["entry"], format!("it is for `{}`", &found["selector"])),
        }
        selected.push('\n');
    }
    selected
}

fn selects(selector: &str, platform: Subdir) -> bool {
    let names: &[&str] = match platform {
        Subdir::Win64 => &["win", "win64"],
        Subdir::LinuxAarch64 => &["linux", "unix", "aarch64"],
        Subdir::OsxArm64 => &["osx", "unix", "arm64"],
        _ => &["linux", "unix", "linux64"],
    };
    match selector.strip_prefix("not ") {
        Some(other) => !names.contains(&other),
        None => names.contains(&selector),
    }
}
