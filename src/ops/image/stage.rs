//! The files that go on top of the base, in a folder that stands for the image's root. Most are links into the cache.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use rattler_conda_types::Subdir;
use tempfile::TempDir;

use crate::{
    discover::installed::{self, Distribution},
    env::{
        install::{
            built_wheels, describe, direct_url, fill,
            installation::Installation,
            patches::{self, Stage as PatchStage},
        },
        store::{
            environment::{Environment, Pointer},
            generation::Generation,
            launcher, lifecycle,
            project::ProjectFiles,
            record::Record,
        },
    },
    model::{error::Result, lock::Locked, pypi_package::PypiPackage, target::Target},
    ops::{
        image::{
            built_here::{self, Compiled},
            masking::Mask,
            place::{self, Processor},
        },
        patch,
        portable::{Original, Portable},
        session::Session,
    },
    prefix::{layout::Destination, link, link_scripts},
    resolve::toolbox::Toolbox,
    sources::{
        cache::{artifact, fetch},
        oci::layer_writer,
        settings::folders::CachePart,
    },
    util::{files, os, paths, text},
};

pub struct Stage {
    pub root: PathBuf,
    /// Its prefix is under `root`, and its record says where that is in the image.
    pub generation: Generation,
    pub platform: Subdir,
    pub locked: Locked,
    /// The packages that come from the project's own folders and files.
    pub own_packages: Vec<String>,
    /// The files that are no longer as their packages record them, relative to the prefix.
    pub edited: HashSet<PathBuf>,
    /// The programs and libraries of packages that were built on this machine.
    pub compiled_here: Vec<Compiled>,
    _folder: TempDir,
}

/// What a cuenv in the image would record of this lock. No GPU of this machine's has a say in it.
pub fn record_for(session: &Session, portable: &Portable, platform: Subdir) -> Result<Record> {
    let target = Target::without_gpu(platform, None);
    describe::record(&installation(session, portable, &target)?)
}

fn installation<'a>(session: &'a Session, portable: &'a Portable, target: &'a Target) -> Result<Installation<'a>> {
    let toolbox = Toolbox { context: &session.context, host: target };
    Installation::new(toolbox, &portable.inputs, &portable.lock, |_, _| Ok(Vec::new()))
}

impl Stage {
    /// The cache must be locked.
    pub fn fill(session: &Session, original: &Original) -> Result<Self> {
        let context = &session.context;
        lifecycle::require_fit_for_path(&context.folders.cache, "CUENV_CACHE_DIR")?;
        let folder = context.folders.scratch()?;
        let wheels = folder.path().join("wheels");
        fs_err::create_dir(&wheels)?;
        let portable = original.with_wheels_in(&wheels)?;
        let platform = original.platform;
        let locked = portable.lock.platform(platform)?.clone();
        fetch::ensure(context, &context.sources_for(&original.inputs)?, &artifact::all_of(&locked, &wheels)?)?;

        let root = paths::real(folder.path()).join("root");
        let in_image = Processor::of(platform)?.environment();
        let record = Record {
            created: Timestamp::constant(layer_writer::FILE_TIME as i64, 0),
            command: "image".into(),
            prefix: Some(in_image.prefix(place::GENERATION)),
            ..record_for(session, &portable, platform)?
        };
        let environment = Environment { folder: place::under(&root, &in_image.folder), ..in_image.clone() };
        let own = original.locked()?.pypi.iter().filter(|package| package.is_local());
        let mut stage = Self {
            root,
            generation: Generation { environment, number: place::GENERATION, record },
            platform,
            locked,
            own_packages: own.map(|package| package.name.clone()).collect(),
            edited: HashSet::new(),
            compiled_here: Vec::new(),
            _folder: folder,
        };
        stage.install(session, &portable)?;
        let mask = stage.mask_for(session, original)?;
        for wheel in stage.generation.distributions()? {
            if let Some(package) = original.locked()?.pypi_package(&wheel.name).filter(|package| !package.is_wheel()) {
                let compiled = built_here::mask_package(&stage.root, &wheel, package, &mask, original.inputs.base())?;
                stage.compiled_here.extend(compiled);
            }
        }
        stage.save_records(portable, &in_image, &mask)?;
        Ok(stage)
    }

    fn install(&mut self, session: &Session, portable: &Portable) -> Result<()> {
        let context = &session.context;
        let target = Target::without_gpu(self.platform, None);
        let installation = installation(session, portable, &target)?;
        let generation = &mut self.generation;
        let destination = Destination { folder: &generation.prefix(), final_path: &generation.built_at() };
        context.reporter.step(&format!("Laying out {}", text::count(self.locked.package_count(), "package")));
        let origin_of =
            |package: &PypiPackage| direct_url::of(package, &portable.inputs).filter(|_| !package.is_local());
        generation.record.sample_files =
            link::link_packages(context, &self.locked, portable.inputs.base(), origin_of, self.platform, destination)?;
        // They would write this folder's path, and whatever else they like, into the image.
        let skipped = link_scripts::with_effects(destination.folder, &self.locked.conda)?;
        if !skipped.is_empty() {
            context.reporter.warn(&format!(
                "the post-link scripts of {} are not run for an image; `cuenv export --format dockerfile` can run them",
                text::some_of(skipped.iter().map(|package| package.name.as_normalized()))
            ));
        }
        fill::guard(&installation, destination, &mut generation.record)?;
        generation.record.build_key =
            built_wheels::build_key_on(&self.locked, &generation.record, Processor::of(self.platform)?.machine_kind);
        generation.record.distributions = generation.distributions()?.iter().map(Distribution::folder_name).collect();
        generation.record.top_level =
            files::entries(destination.folder)?.iter().map(|path| paths::file_name(path)).collect();
        self.edited.extend(patches::apply_all(&installation, generation, PatchStage::ReadyMade)?);
        Ok(())
    }

    /// The folders that builds and records may name. No one's own source would.
    fn mask_for(&self, session: &Session, original: &Original) -> Result<Mask> {
        let parts = [CachePart::Packages, CachePart::Scratch, CachePart::Tools, CachePart::UvCache];
        let of_cuenv = parts.map(|part| session.folders().in_cache(part)).into_iter();
        let channels = self.locked.channels.iter().filter_map(|url| url.to_file_path().ok());
        let hidden = of_cuenv.chain([original.environment.folder.clone()]).chain(channels);
        let final_path = self.generation.built_at();
        // Within a container, this machine's environment may be at the image's own path.
        let mut mask = Mask::default().moving(&final_path, &final_path);
        if let Some(pointer) = original.environment.pointer()? {
            mask = mask.moving(&original.environment.prefix(pointer.current), &final_path);
        }
        Ok(hidden.fold(mask, |mask, folder| mask.hiding(&paths::real(&folder)).hiding(&folder)))
    }

    /// So that the image's cuenv takes it for an environment of its own.
    fn save_records(&self, mut portable: Portable, in_image: &Environment, mask: &Mask) -> Result<()> {
        let environment = &self.generation.environment;
        for (package, diff) in &portable.inputs.patches {
            let path = patch::in_home(place::HOME.as_ref(), package, diff);
            self.write(&path, diff, false)?;
            portable.inputs.manifest.patches.insert(package.clone(), paths::with_slashes(&path));
        }
        let texts = portable.texts()?;
        self.generation
            .save(&ProjectFiles { manifest: mask.string(&texts.manifest), lock: mask.string(&texts.lock) }, None)?;
        // Those of a channel on this machine's disk name it.
        if self.locked.conda.iter().any(|record| record.url.scheme() == "file") {
            for record in installed::conda_records(&self.generation.prefix())? {
                files::replace(&record, mask.text(&fs_err::read(&record)?), false)?;
            }
        }
        environment.mark()?;
        lifecycle::point_at(environment, Some(Pointer { current: place::GENERATION, previous: None }))?;
        if self.generation.python().is_some() {
            self.write(in_image.launcher(), launcher::script(in_image, place::PROGRAM.as_ref()), true)?;
        }
        Ok(())
    }

    pub fn write(&self, in_image: impl AsRef<Path>, contents: impl AsRef<[u8]>, is_executable: bool) -> Result<()> {
        Ok(files::replace(&place::under(&self.root, in_image), contents, is_executable)?)
    }

    /// Runs `activate`, in which packages' scripts see the stage as the prefix. No trace of its path is left after.
    pub fn as_if_in_place<T>(&self, activate: impl FnOnce() -> Result<T>) -> Result<T> {
        let prefix = self.generation.prefix();
        let mut scripts = files::entries(&prefix.join("etc/conda/activate.d"))?;
        scripts.retain(|path| paths::has_extension(path, "sh") && !path.is_symlink());
        if scripts.is_empty() {
            return activate();
        }
        let to_stage = Mask::default().moving(&self.generation.built_at(), &prefix);
        for script in &scripts {
            rewrite(script, &to_stage)?;
        }
        let before: HashSet<_> = files::files_under(&self.root)?.into_iter().collect();
        let activated = activate()?;
        let made = files::files_under(&self.root)?.into_iter().filter(|path| !before.contains(path));
        let to_image = Mask::default().moving(&self.root, "".as_ref());
        for path in made.chain(scripts) {
            rewrite(&path, &to_image)?;
        }
        Ok(activated)
    }
}

/// A file's text, or a link's target.
fn rewrite(path: &Path, mask: &Mask) -> Result<()> {
    if let Ok(target) = path.read_link() {
        files::make_room(path)?;
        return Ok(os::symlink(mask.string(&target.to_string_lossy()).as_ref(), path)?);
    }
    let bytes = fs_err::read(path)?;
    let masked = if bytes.contains(&0) { mask.binary(&bytes) } else { mask.text(&bytes) };
    Ok(files::replace(path, masked, os::is_executable(path))?)
}
