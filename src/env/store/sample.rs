//! Environments with no packages in a temporary home, for the store's unit tests.

use tempfile::TempDir;

use crate::{
    env::store::{environment::Environment, generation::Generation, lifecycle, project::ProjectFiles, record::Record},
    sources::settings::folders::Folders,
    util::variables::Variables,
};

pub struct Home {
    pub folders: Folders,
    pub root: TempDir,
}

impl Home {
    pub fn temporary() -> Self {
        let root = tempfile::tempdir().unwrap();
        let variables = Variables::from_iter([("CUENV_HOME", "home"), ("CUENV_CONFIG_DIR", "config")]);
        Self { folders: Folders::new(&variables, root.path()).unwrap(), root }
    }

    pub fn named(&self) -> Environment {
        Environment::named(&self.folders, "lab").unwrap()
    }
}

/// A generation that is built and saved, with `text` for both of its files.
pub fn staged(environment: &Environment, text: &str) -> Generation {
    let generation = Generation {
        environment: environment.clone(),
        number: lifecycle::begin(environment).unwrap(),
        record: Record::default(),
    };
    fs_err::create_dir(generation.prefix().join("conda-meta")).unwrap();
    generation.save(&ProjectFiles { manifest: text.into(), lock: text.into() }, None).unwrap();
    generation
}

pub fn current(environment: &Environment, text: &str) -> Generation {
    let generation = staged(environment, text);
    lifecycle::switch_to(environment, generation.number).unwrap();
    generation
}
