//! Real packages from conda-forge and PyPI: many gigabytes of downloads, so these run only with `--ignored`.

#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

mod breakage;
mod image;
mod manual;
mod old_code;
mod packages;
mod records;
mod team;
mod templates;
mod toolchain;

use std::{
    path::PathBuf,
    sync::{LazyLock, Mutex},
};

use serde_json::Value;
use support::{sandbox::*, scratch};

/// One user for all tests, who may reach conda-forge and PyPI and nothing else.
static USER: LazyLock<Sandbox> = LazyLock::new(|| {
    cuenv::util::files::remove(&scratch().join("real")).unwrap();
    Sandbox::new(&scratch().join("real"))
        .with("CUENV_CACHE_DIR", scratch().join("real-cache"))
        .with("MAMBA_ROOT_PREFIX", scratch().join("real-mamba"))
        .online()
});

/// The report of `cuenv create TEMPLATE`, which runs once however many tests ask.
fn created(template: &str) -> Value {
    static REPORTS: Mutex<Vec<Value>> = Mutex::new(Vec::new());
    let mut reports = REPORTS.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    if !reports.iter().any(|report| report["name"] == template) {
        reports.push(USER.json(&format!("create {template}"), 0));
    }
    reports.iter().find(|report| report["name"] == template).unwrap().clone()
}

fn prefix(template: &str) -> PathBuf {
    text(&created(template)["prefix"]).into()
}

/// An environment made by micromamba, from conda-forge alone.
fn micromamba(name: &str, arguments: &str) -> Option<PathBuf> {
    let prefix = USER.path(name);
    USER.exec(
        support::tool("micromamba")?,
        &format!("create -y -p {} --override-channels -c conda-forge {arguments}", prefix.display()),
    )
    .exits(0);
    Some(prefix)
}
