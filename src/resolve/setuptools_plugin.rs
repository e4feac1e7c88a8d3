//! Old packages declare ranges such as `opencv-python>=3.`. New setuptools refuses to build them, and uv refuses what an
//! old one builds. This plugin, on the path of every build, corrects them first.

use std::path::PathBuf;

use crate::{
    model::{error::Result, old_pip},
    regex,
    sources::settings::folders::{CachePart, Folders},
    util::{digest, files},
};

/// A folder for `PYTHONPATH`.
pub fn folder(folders: &Folders) -> Result<PathBuf> {
    let for_python = |replacement| regex!(r"\$([0-9])").replace_all(replacement, r"\g<$1>");
    let rewrites = old_pip::rewrites().map(|(pattern, replacement)| (pattern.as_str(), for_python(replacement)));
    let rewrites = serde_json::json!(rewrites).to_string();
    let contents = [
        ("cuenv_ranges.py", include_str!("setuptools_plugin.py")),
        ("rewrites.json", &rewrites),
        ("cuenv_ranges-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: cuenv-ranges\nVersion: 1\n"),
        (
            "cuenv_ranges-1.dist-info/entry_points.txt",
            "[setuptools.finalize_distribution_options]\ncuenv_ranges = cuenv_ranges:modernize\n",
        ),
    ];
    let name = format!("plugin-{}", digest::short(format!("{contents:?}"), 16));
    let folder = folders.claim(CachePart::UvCache).join(name);
    for (file, text) in contents {
        let path = folder.join(file);
        if !files::exists(&path)? {
            files::make_room(&path)?;
            files::write_atomic(&path, text)?;
        }
    }
    Ok(folder)
}
