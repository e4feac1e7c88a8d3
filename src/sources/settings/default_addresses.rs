//! The addresses of PyPI and of the PyTorch wheel index, so that cuenv's source names no registry.
//!
//! rattler and uv know them and have no call that tells, so each is coaxed out. An upgrade of either can break that;
//! the test below and `tests/cli/addresses.rs` then fail.

use std::{path::Path, process::Command, sync::LazyLock, time::Duration};

use url::Url;

use crate::{
    model::{channel, error::Result, errors::source::SourceError},
    regex,
    util::process,
};

/// rattler_lock fills the address into a lock that names none.
pub fn pypi() -> &'static Url {
    const LOCK: &str = "\
version: 7
platforms:
- name: linux-64
environments:
  default:
    channels: []
    packages:
      linux-64:
      - pypi: http://localhost/a-1-py3-none-any.whl
packages:
- pypi: http://localhost/a-1-py3-none-any.whl
  name: a
  version: '1'
";
    static PYPI: LazyLock<Url> = LazyLock::new(|| {
        let lock = rattler_lock::LockFile::from_str_with_base_directory(LOCK, None).expect("a literal lock is valid");
        let index = lock.packages().iter().find_map(|package| package.as_pypi()?.as_wheel()?.index_url.clone());
        channel::as_folder(index.expect("rattler_lock fills in the default index"))
    });
    &PYPI
}

/// Asked to resolve torch offline, uv logs the page that it would have fetched. `scratch` is an empty folder.
pub fn torch_index(mut uv: Command, python: &Path, scratch: &Path) -> Result<Url> {
    fs_err::write(scratch.join("in.txt"), "torch")?;
    uv.env_remove("UV_INDEX").env_remove("RUST_LOG").env("UV_CACHE_DIR", scratch.join("cache")).current_dir(scratch);
    uv.args(["pip", "compile", "in.txt", "--offline", "-v", "--torch-backend", "cu113", "--python"]).arg(python);
    let printed = process::capture(&mut uv, Duration::from_secs(60))?.stderr;
    let found = regex!(r"(https://\S+/)cu113/torch/").captures(&printed).and_then(|found| found[1].parse().ok());
    let problem = "uv did not name the PyTorch wheel index".into();
    Ok(found.ok_or(SourceError::Missing { problem, hint: "set CUENV_TORCH_INDEX to its address" })?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rattler_still_tells_where_pypi_is() {
        assert_eq!([pypi().scheme(), pypi().path()], ["https", "/simple/"]);
        assert!(pypi().domain().is_some_and(|domain| domain.starts_with("pypi.")));
    }
}
