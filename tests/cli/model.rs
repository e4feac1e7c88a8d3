//! Random sequences of commands, installs by hand, edits and kills, after each of which two things must hold: nothing
//! of the user's has vanished unnamed, and "up to date" means that a fresh clone gets the same.
//!
//! `CUENV_TEST_SEED` picks other sequences, `CUENV_TEST_RUNS` more of them, and `CUENV_TEST_STEPS` longer ones.

use std::{collections::BTreeMap, path::PathBuf};

use cuenv::util::{files, paths};
use fastrand::Rng;

use crate::{
    packages::{self, module},
    support::{sandbox::*, setting, write},
    world::{SITE, World},
};

const WHEELS: [&str; 2] = ["w0", "w1"];

struct Model {
    world: World,
    random: Rng,
    step: u64,
    /// Each text that the user wrote, and its file's path in a prefix.
    written: Vec<(String, PathBuf)>,
    clones: usize,
}

impl Model {
    fn new(seed: u64) -> Self {
        let world = World::new();
        for name in WHEELS {
            world.publish(&format!("{name} 1.0"), &[]);
        }
        world.write_tree("tree", "");
        world.write("more.txt", "");
        packages::wheel(&world.directory, "archive 1.0", &[], module("archive", "0"));
        world.sync_python(&["w0", "./tree", "./archive/archive-1.0-py3-none-any.whl", "-r more.txt"]);
        Self { world, random: Rng::with_seed(seed), step: 0, written: Vec::new(), clones: 0 }
    }

    fn generations(&self) -> Vec<PathBuf> {
        let folder = files::entries(&self.world.path("home/projects")).unwrap().pop().unwrap();
        let all = files::entries(&folder).unwrap().into_iter();
        all.filter(|path| paths::file_name(path).parse::<u32>().is_ok() && !path.join(".cuenv-unfinished").exists())
            .collect()
    }

    fn take_a_step(&mut self) {
        self.step += 1;
        let mark = format!("mark{}x", self.step);
        match self.random.u8(..12) {
            0..=2 => self.write_in_a_generation(mark),
            3 => self.install_by_hand(mark),
            4 | 5 => self.edit_an_input(&mark),
            _ => self.run_a_command(),
        }
    }

    fn write_in_a_generation(&mut self, mark: String) {
        let any = self.random.choice(self.generations()).unwrap();
        let prefix = if self.random.u8(..4) == 0 { any } else { self.world.prefix(".") };
        let places =
            [format!("{SITE}/w0/__init__.py"), format!("{SITE}/w1/{mark}.py"), format!("share/{mark}"), mark.clone()];
        let file = PathBuf::from(self.random.choice(places).unwrap());
        println!("write {}", prefix.join(&file).display());
        let before = std::fs::read_to_string(prefix.join(&file)).unwrap_or_default();
        write(prefix.join(&file), format!("{before}# {mark}\n"));
        self.written.push((mark, file));
    }

    fn install_by_hand(&mut self, mark: String) {
        println!("pip install {mark}");
        let folder = self.world.directory.join("by-hand");
        packages::wheel(&folder, &format!("{mark} 1.0"), &[], module(&mark, &mark));
        let line = format!("-m pip install --no-index by-hand/{mark}/{mark}-1.0-py3-none-any.whl");
        self.world.exec(self.world.prefix(".").join("bin/python"), &line).exits(0);
        self.written.push((mark.clone(), format!("{SITE}/{mark}/__init__.py").into()));
    }

    fn edit_an_input(&mut self, mark: &str) {
        let world = &self.world;
        let choice = self.random.u8(..3);
        println!("edit input {choice}");
        match choice {
            0 => drop(world.write("tree/tree.py", format!("VALUE = '{mark}'"))),
            1 => drop(world.write("more.txt", self.random.choice(["", "tk", "alpha"]).unwrap())),
            _ => packages::wheel(&world.directory, "archive 1.0", &[], module("archive", mark)),
        }
    }

    fn run_a_command(&mut self) {
        let package = self.random.choice(["w0", "w1", "plain"]).unwrap();
        let lines = [
            format!("add --pip {package} --no-check"),
            format!("add --pip {package} --no-check"),
            format!("drop {package} --no-check"),
            "patch w0 --no-check".into(),
            "sync --adopt --no-check".into(),
            "sync --discard --no-check".into(),
            "repair --no-check".into(),
            "rollback".into(),
            "gc --all --yes".into(),
        ];
        let line = self.random.choice(lines).unwrap();
        // Most of a change's thousands of writes link files, so the first few get a share of their own.
        let latest = if self.random.bool() { 60 } else { 20_000 };
        let kill_at = (self.random.u8(..3) == 0).then(|| self.random.u32(1..latest));
        let user = kill_at.map_or(self.world.sandbox.clone(), |point| self.world.with_fault("FAULT_KILL", point));
        // The cache is shared with other tests, and not this one's to empty.
        let user = if line.starts_with("gc") { user.without("CUENV_CACHE_DIR") } else { user };
        let ran = user.cuenv(&line);
        println!("cuenv {line}, killed at {kill_at:?}: {ran:?}");
        assert!(ran.status <= 2 && !ran.stderr.contains("panicked"));
        let was_killed = ran.status < 0;
        assert!(kill_at.is_some() || !was_killed, "it crashed");
        if line.contains("--discard") && (ran.status == 0 || was_killed) {
            let is_named = |(mark, file): &(String, PathBuf)| {
                [mark.as_str(), file.to_str().unwrap(), " more"].iter().any(|name| ran.stderr.contains(name))
            };
            assert!(was_killed || self.written.iter().all(|edit| self.is_somewhere(edit) || is_named(edit)));
            self.written.clear();
        }
    }

    /// In a generation; or in the project, from which cuenv can build it again.
    fn is_somewhere(&self, (mark, file): &(String, PathBuf)) -> bool {
        let in_generations = self.generations().into_iter().map(|prefix| prefix.join(file));
        let patches = files::files_under(&self.world.directory.join("patches")).unwrap();
        let manifests = files::files_under(&self.generations()[0].with_file_name("history")).unwrap();
        let manifests = manifests.into_iter().filter(|path| path.ends_with("cuenv.yaml"));
        let mut places = in_generations.chain(patches).chain(manifests);
        places.any(|path| std::fs::read_to_string(path).is_ok_and(|text| text.contains(mark)))
    }

    /// Only where `sync` finds nothing to do. What `info` lists as done by hand may differ.
    fn compare_with_a_clone(&mut self) {
        let synced = self.world.cuenv("sync --no-check");
        println!("cuenv sync: {synced:?}");
        if !synced.stdout.contains("is up to date") {
            return;
        }
        self.clones += 1;
        self.world.cuenv("lock --check").exits(0);
        self.world.cuenv("run --no-sync -- true").exits(0);
        self.world.exec("sh", "-c 'rm -rf ../clone ../clone-home; cp -r . ../clone'").exits(0);
        let clone = self.world.at("../clone").with("CUENV_HOME", self.world.path("clone-home"));
        let theirs = modules_in(text(&clone.json("sync --locked --no-check", 0)["prefix"]).into());
        let info = self.world.json("info", 0);
        let ours = modules_in(text(&info["prefix"]).into());
        let by_hand = format!("{} {}", info["unmanaged"], info["unmanaged_files"]);
        for file in ours.keys().chain(theirs.keys()).filter(|file| ours.get(*file) != theirs.get(*file)) {
            let package = format!("\"{} 1.0\"", file.split('/').next().unwrap());
            assert!(by_hand.contains(&format!("{SITE}/{file}")) || by_hand.contains(&package), "{file} differs");
        }
    }
}

fn modules_in(prefix: PathBuf) -> BTreeMap<String, Vec<u8>> {
    let mut all = packages::files_in(&prefix.join(SITE));
    all.retain(|file, _| file.ends_with(".py"));
    all
}

#[test]
fn nothing_vanishes_and_up_to_date_is_true() {
    let first = setting("CUENV_TEST_SEED", 1);
    let mut clones = 0;
    for seed in first..first + setting("CUENV_TEST_RUNS", 1) {
        println!("seed {seed}");
        let mut model = Model::new(seed);
        for _ in 0..setting("CUENV_TEST_STEPS", 40) {
            model.take_a_step();
            if model.random.u8(..4) == 0 {
                model.compare_with_a_clone();
            }
            for edit in &model.written {
                assert!(model.is_somewhere(edit), "{edit:?} has vanished");
            }
        }
        clones += model.clones;
    }
    assert!(clones > 0);
}
