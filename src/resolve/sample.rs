//! Channels in a temporary folder, for this layer's unit tests.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::json;
use tempfile::TempDir;
use url::Url;

use crate::{
    discover::{input_files, manifest_file},
    model::{conda_requirement::CondaRequirement, inputs::Inputs, progress::Silent},
    sources::context::Context,
    util::{files, os, variables::Variables},
};

pub struct Channels {
    pub context: Context,
    _folder: TempDir,
}

impl Channels {
    /// Each package is its channel, and `NAME VERSION BUILD, DEPENDENCY, …`.
    pub fn with(packages: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut by_channel = BTreeMap::<&str, serde_json::Map<_, _>>::new();
        for (channel, package) in packages {
            let parts: Vec<_> = package.split(", ").collect();
            let words: Vec<_> = parts[0].split(' ').collect();
            let record = json!({
                "name": words[0],
                "version": words[1],
                "build": words[2],
                "build_number": 0,
                "depends": parts[1..],
                "subdir": "noarch",
            });
            by_channel.entry(channel).or_default().insert(format!("{}.conda", words.join("-")), record);
        }
        for (channel, records) in by_channel {
            let index = json!({"info": {"subdir": "noarch"}, "packages": {}, "packages.conda": records});
            files::replace(&folder.path().join(channel).join("noarch/repodata.json"), index.to_string(), false)
                .unwrap();
        }
        let names = ["CUENV_HOME", "CUENV_CONFIG_DIR", "CONDA_CHANNEL_ALIAS", os::HOME];
        let mut variables: Variables = names.into_iter().map(|name| (name, folder.path())).collect();
        variables.set("CUENV_TORCH_INDEX", "off");
        Self { context: Context::new(variables, folder.path().into(), Arc::new(Silent)).unwrap(), _folder: folder }
    }

    pub fn url(&self, channel: &str) -> Url {
        self.context.sources().unwrap().canonical_channel(channel).unwrap()
    }

    pub fn inputs(&self, manifest: &str) -> Inputs {
        let context = &self.context;
        input_files::read(manifest_file::parse("cuenv.yaml", manifest, &context.directory, &context.catalog).unwrap())
            .unwrap()
    }
}

pub fn requirements(texts: &[&str]) -> Vec<CondaRequirement> {
    texts.iter().map(|text| CondaRequirement::parse(text).unwrap()).collect()
}
