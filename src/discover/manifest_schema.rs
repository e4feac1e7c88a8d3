//! The JSON schema of `cuenv.yaml`, for editors. These types only describe the file; `manifest_file` reads it.

#![allow(dead_code, reason = "schemars reads the types, and nothing makes a value of them")]

use std::collections::BTreeMap;

use schemars::{JsonSchema, generate::SchemaSettings};

use crate::{
    discover::manifest_file,
    model::{route::Route, target},
};

#[derive(JsonSchema)]
#[schemars(title = "cuenv.yaml", deny_unknown_fields, rename_all = "kebab-case")]
struct File {
    /// The version of this file's format.
    #[schemars(range(min = 1, max = manifest_file::FORMAT), extend("type" = "integer"))]
    format: Option<u32>,
    /// The name that `cuenv export` gives the environment.
    name: Option<String>,
    /// A template's name (see `cuenv templates`), or a template file.
    template: Option<String>,
    /// The CUDA version, for a file with no template.
    cuda: Option<TextOrNumber>,
    /// conda channels, in order of priority. conda-forge always follows.
    channels: Option<OneOrMany<String>>,
    /// conda requirements, and PyPI ones under `pip:`.
    dependencies: Option<OneOrMany<Dependency>>,
    /// Environment variables, set exactly as written.
    #[schemars(extend("propertyNames" = {"pattern": "^[A-Za-z_][A-Za-z0-9_]*$"}))]
    variables: Option<BTreeMap<String, Option<VariableValue>>>,
    /// The platforms to lock. Default: this machine's.
    platforms: Option<OneOrMany<Platform>>,
    /// Default: the first that works.
    route: Option<Route>,
    /// The oldest glibc to run on. Default: the template's.
    glibc: Option<TextOrNumber>,
    /// Locking fails if the build cannot run on these, such as rtx3090 or sm_80.
    gpus: Option<OneOrMany<TextOrNumber>>,
    /// Unpinned packages are taken as they were on this day.
    #[schemars(extend("format" = "date"))]
    as_of: Option<String>,
    /// Also install nvcc, headers and a host compiler that match.
    toolchain: Option<bool>,
    /// For each package, a unified diff to apply to it. `cuenv patch` writes them.
    patches: Option<BTreeMap<String, String>>,
    /// The scripts and notebooks that the `project` check starts from.
    entry: Option<OneOrMany<String>>,
    /// For each variable, folders to put in front of what it holds. They start from this file.
    #[schemars(extend("propertyNames" = {"pattern": "^[A-Za-z_][A-Za-z0-9_]*$"}))]
    paths: Option<BTreeMap<String, Option<OneOrMany<String>>>>,
    /// Builds of this project for different machines. Each machine takes the first that fits it.
    variants: Option<BTreeMap<String, Option<Variant>>>,
    /// Further dependencies, solved with the rest and installed unless `--no-group` names them.
    groups: Option<BTreeMap<String, Option<OneOrMany<Dependency>>>>,
    /// Commands for `cuenv run NAME`.
    tasks: Option<BTreeMap<String, Task>>,
    /// Written by `conda env export`; it has no effect.
    prefix: Option<String>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Variant {
    template: Option<String>,
    gpus: Option<OneOrMany<TextOrNumber>>,
    platforms: Option<OneOrMany<Platform>>,
    /// Added to the project's, in place of those of the same name.
    dependencies: Option<OneOrMany<Dependency>>,
    variables: Option<BTreeMap<String, Option<VariableValue>>>,
}

#[derive(JsonSchema)]
#[schemars(untagged, deny_unknown_fields)]
enum Task {
    Command(String),
    Full {
        run: Option<String>,
        /// The tasks to run first.
        after: Option<OneOrMany<String>>,
    },
}

#[derive(JsonSchema)]
#[schemars(untagged, deny_unknown_fields)]
enum Dependency {
    Conda(String),
    Pip {
        /// Lines as in a requirements.txt.
        pip: Option<OneOrMany<String>>,
    },
}

#[derive(JsonSchema)]
#[schemars(extend("enum" = target::PLATFORMS))]
struct Platform(String);

#[derive(JsonSchema)]
#[schemars(untagged)]
enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}

#[derive(JsonSchema)]
#[schemars(untagged)]
enum TextOrNumber {
    Text(String),
    Number(f64),
}

#[derive(JsonSchema)]
#[schemars(untagged)]
enum VariableValue {
    Text(String),
    Number(f64),
    Flag(bool),
}

pub fn generate() -> serde_json::Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<File>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_has_the_keys_that_the_parser_knows() {
        let schema = generate();
        let keys: Vec<_> = schema["properties"].as_object().unwrap().keys().collect();
        assert_eq!(keys, manifest_file::KEYS);
    }

    #[test]
    fn the_copy_in_the_docs_is_current() {
        let published: serde_json::Value = serde_json::from_str(include_str!("../../docs/cuenv.schema.json")).unwrap();
        assert!(published == generate(), "run `cargo run -- schema > docs/cuenv.schema.json`");
    }
}
