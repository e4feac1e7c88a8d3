//! The part of `.condarc` and the `CONDA_*` variables that says where packages come from.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use crate::{
    model::error::Result,
    regex,
    sources::settings::credentials,
    util::{
        files, os, paths, redact, text_file,
        variables::Variables,
        yaml::{self, Node},
    },
};

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Verification {
    #[default]
    System,
    Off,
    Bundle(PathBuf),
}

#[derive(Debug, Clone, Default)]
pub struct CondaSettings {
    pub channel_alias: Option<String>,
    pub custom_channels: BTreeMap<String, String>,
    pub default_channels: Vec<String>,
    pub allowlist: Vec<String>,
    pub denylist: Vec<String>,
    pub verification: Verification,
    pub client_certificate: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
    pub proxies: BTreeMap<String, String>,
}

impl CondaSettings {
    pub fn load(variables: &Variables) -> Result<Self> {
        let mut settings = Self::default();
        // An administrator's `#!final` keeps later files and variables from changing a key.
        let mut final_keys = Vec::new();
        let mut variables = variables.clone();
        for path in search_path(&variables)?.into_iter().filter(|path| path.is_file()) {
            let text = text_file::read(&path)?;
            settings.merge(&yaml::parse(&path.display().to_string(), &text)?, &final_keys);
            for found in regex!(r"(?m)^(\w+):.*#!final").captures_iter(&text) {
                variables.unset(format!("CONDA_{}", found[1].to_uppercase()));
                final_keys.push(found[1].to_string());
            }
        }
        let variables = &variables;
        let list = |name| {
            variables.text(name).map(|value| value.split(',').map(|item| item.trim().to_string()).collect::<Vec<_>>())
        };
        settings.allowlist =
            list("CONDA_ALLOWLIST_CHANNELS").or(list("CONDA_WHITELIST_CHANNELS")).unwrap_or(settings.allowlist);
        settings.denylist.extend(list("CONDA_DENYLIST_CHANNELS").unwrap_or_default());
        settings.default_channels = list("CONDA_DEFAULT_CHANNELS").unwrap_or(settings.default_channels);
        if let Some(alias) = variables.text("CONDA_CHANNEL_ALIAS") {
            settings.channel_alias = Some(alias.into());
        }
        if let Some(value) = variables.text("CONDA_SSL_VERIFY") {
            settings.verification = verification(value);
        }
        let bundle = match &mut settings.verification {
            Verification::Bundle(path) => Some(path),
            Verification::System | Verification::Off => None,
        };
        for path in bundle.into_iter().chain(&mut settings.client_certificate).chain(&mut settings.client_key) {
            *path = variables.expand(&path.to_string_lossy()).into();
        }
        settings.client_certificate = variables.path("CONDA_CLIENT_SSL_CERT").or(settings.client_certificate);
        settings.client_key = variables.path("CONDA_CLIENT_SSL_CERT_KEY").or(settings.client_key);
        for value in settings
            .custom_channels
            .values_mut()
            .chain(&mut settings.channel_alias)
            .chain(&mut settings.default_channels)
            .chain(&mut settings.allowlist)
            .chain(settings.proxies.values_mut())
        {
            for (_, secret) in credentials::secret_variables(value, variables) {
                redact::remember(secret);
            }
            *value = variables.expand(value);
        }
        Ok(settings)
    }

    pub fn certificate_bundle(&self) -> Option<&PathBuf> {
        match &self.verification {
            Verification::Bundle(path) => Some(path),
            Verification::System | Verification::Off => None,
        }
    }

    fn merge(&mut self, file: &Node, final_keys: &[String]) {
        let get = |key: &str| file.get(key).filter(|_| !final_keys.iter().any(|known| known == key));
        let text = |key| get(key).and_then(Node::text);
        let list = |key| get(key).into_iter().flat_map(Node::items).filter_map(Node::text).map(String::from);
        let map = |key| {
            get(key)
                .into_iter()
                .flat_map(Node::pairs)
                .filter_map(|(key, value)| Some((key.text()?.to_string(), value.text()?.to_string())))
        };
        if let Some(alias) = text("channel_alias") {
            self.channel_alias = Some(alias.into());
        }
        if let Some(value) = text("ssl_verify").or(text("verify_ssl")) {
            self.verification = verification(value);
        }
        if let Some(path) = text("client_ssl_cert").or(text("client_cert")) {
            self.client_certificate = Some(path.into());
        }
        if let Some(path) = text("client_ssl_cert_key").or(text("client_cert_key")) {
            self.client_key = Some(path.into());
        }
        self.custom_channels.extend(map("custom_channels"));
        self.proxies.extend(map("proxy_servers"));
        self.default_channels.splice(..0, list("default_channels"));
        self.allowlist.extend(list("allowlist_channels").chain(list("whitelist_channels")));
        self.denylist.extend(list("denylist_channels"));
    }
}

fn verification(value: &str) -> Verification {
    match value.to_lowercase().as_str() {
        "false" | "no" | "off" | "0" => Verification::Off,
        "true" | "yes" | "on" | "1" | "truststore" => Verification::System,
        _ => Verification::Bundle(value.into()),
    }
}

/// conda's own order; a later file wins.
fn search_path(variables: &Variables) -> Result<Vec<PathBuf>> {
    let home = variables.path(os::HOME);
    let mut folders = if cfg!(windows) {
        Vec::from_iter(variables.path("ProgramData").map(|data| data.join("conda")))
    } else {
        vec!["/etc/conda".into(), "/var/lib/conda".into()]
    };
    folders
        .extend(variables.path("CONDA_ROOT").or_else(|| Some(variables.path("CONDA_EXE")?.parent()?.parent()?.into())));
    folders.extend(variables.path("XDG_CONFIG_HOME").map(|config| config.join("conda")));
    folders.extend(home.iter().flat_map(|home| [home.join(".config/conda"), home.join(".conda")]));
    let mut files = Vec::new();
    for folder in folders {
        files.extend(files_in(&folder)?);
    }
    files.extend(home.map(|home| home.join(".condarc")));
    if let Some(active) = variables.path("CONDA_PREFIX") {
        files.extend(files_in(&active)?);
    }
    match variables.path("CONDARC") {
        Some(named) if named.is_dir() => files.extend(yaml_files_in(&named)?),
        named => files.extend(named),
    }
    Ok(files)
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = vec![folder.join(".condarc"), folder.join("condarc")];
    // A home folder may be closed altogether, as under sudo; then there is no such folder to be seen.
    if folder.join("condarc.d").is_dir() {
        files.extend(yaml_files_in(&folder.join("condarc.d"))?);
    }
    Ok(files)
}

fn yaml_files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_yaml = |path: &PathBuf| paths::has_extension(path, "yml") || paths::has_extension(path, "yaml");
    Ok(files::entries(folder)?.into_iter().filter(is_yaml).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_final_key_stays_and_later_lists_come_first() {
        let folder = tempfile::tempdir().unwrap();
        let files = [
            ("a.yml", "channel_alias: http://site.test #!final\ndefault_channels: [a]\ndenylist_channels: [x]\n"),
            ("b.yml", "channel_alias: http://own.test\ndefault_channels: [b]\n"),
        ];
        for (name, text) in files {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let mut variables = Variables::from_iter([("CONDARC", folder.path())]);
        variables.set("CONDA_CHANNEL_ALIAS", "http://shell.test");
        variables.set("CONDA_DENYLIST_CHANNELS", "y");
        let settings = CondaSettings::load(&variables).unwrap();
        assert_eq!(settings.channel_alias.unwrap(), "http://site.test");
        assert_eq!([settings.default_channels, settings.denylist], [["b", "a"], ["x", "y"]]);
    }
}
