//! From a lock to an image: choose the base, stage the files, make layers of them, then push and write the result.

use std::path::{Path, PathBuf};

use oci_spec::image::Config;
use rattler_conda_types::Subdir;
use serde::Serialize;

use crate::{
    env::store::environment::Environment,
    model::{error::Result, errors::usage::UsageError, progress::Reporter},
    ops::{
        image::{
            base_choice::{self, GlibcNeed},
            built_here::{self, Compiled},
            grouping::Tier,
            layers::{self, Built, Reuse},
            place::{self, Processor},
            program::Program,
            settings,
            stage::Stage,
        },
        portable::Original,
        session::{Confirm, Session},
    },
    regex,
    sources::{
        cache::fetch,
        oci::{
            archive_reader,
            archive_writer::ArchiveWriter,
            base::Base,
            base_files::BaseFiles,
            blob_cache::BlobCache,
            compression::Compression,
            image::{Addition, Image},
            registry::{Address, Registry},
        },
    },
    util::{file_lock::Access, paths, text},
};

pub struct Request<'a> {
    pub name: Option<&'a str>,
    pub platform: Option<Subdir>,
    pub base: Option<&'a str>,
    pub output: Option<&'a Path>,
    pub push: Option<&'a str>,
    pub tag: Option<&'a str>,
    pub compression: Compression,
    /// In place of this program.
    pub cuenv: Option<&'a Path>,
}

pub struct Imaged {
    pub environment: Environment,
    pub platform: Subdir,
    pub base: String,
    pub digest: String,
    /// Its name in the archive, as the user would type it.
    pub tag: String,
    pub path: Option<PathBuf>,
    /// Of all that the registry lacked.
    pub uploaded_bytes: Option<u64>,
    pub layers: Vec<LayerSummary>,
    pub has_cuenv: bool,
    pub is_for_gpus: bool,
}

impl Imaged {
    pub fn bytes(&self) -> u64 {
        self.layers.iter().map(|layer| layer.bytes).sum()
    }
}

#[derive(Serialize)]
pub struct LayerSummary {
    pub digest: String,
    pub bytes: u64,
    /// `None` for one of the base's.
    pub holds: Option<Tier>,
    pub packages: Vec<String>,
    /// Whether it was there already, from the base or an earlier image.
    pub reused: bool,
}

/// All that an image is made of.
struct Parts<'a> {
    session: &'a Session,
    cache: &'a BlobCache,
    base: &'a Base,
    stage: &'a Stage,
    settings: Config,
    compression: Compression,
}

pub fn image(session: &Session, request: &Request, confirm: Confirm) -> Result<Imaged> {
    let context = &session.context;
    require_linux(session)?;
    let environment = session.environment_on(request.name, request.platform.map_or_else(|| session.platform(), Ok)?)?;
    session.explain_variant();
    let mut original = Original::read(session, environment, request.platform)?;
    let processor = Processor::of(original.platform)?;
    let folders = leave_out_what_stays_here(session.reporter(), &mut original)?;
    original.warn_of_packages_left_out()?;

    let tag = request.tag.or(request.push).map_or_else(|| default_tag(&original.environment), String::from);
    let reference = Address::parse_tagged(&tag)?.reference;
    let path = request.output.map(|output| output_path(session, output, confirm)).transpose()?;
    let registry = request.push.map(|name| Registry::new(context, Address::parse_tagged(name)?)).transpose()?;
    let (program, glibc_of_program) = match Program::for_platform(session, original.platform, request.cuenv)? {
        Some(Program { bytes, glibc }) => (Some(bytes), glibc),
        None => (None, None),
    };
    let needs: Vec<_> = base_choice::need_of(original.locked()?).into_iter().chain(glibc_of_program).collect();

    let _cache = fetch::lock_cache(context, Access::Shared)?;
    let cache = BlobCache::open(&context.folders)?;
    let (base, base_files) = open_base(session, &cache, request.base, &processor, &needs)?;
    if let Some(registry) = &registry {
        registry.require_access(context)?;
    }
    let mut archive = path.as_deref().map(|path| ArchiveWriter::create(path, reference)).transpose()?;

    let stage = Stage::fill(session, &original)?;
    let compiled_needs: Vec<_> = stage.compiled_here.iter().filter_map(Compiled::glibc_need).collect();
    base_choice::require_glibc(&base.name, &base_files, &compiled_needs)?;
    built_here::require_libraries(session.reporter(), &stage.compiled_here, &stage.generation, &base_files)?;
    let has_cuenv = program.is_some();
    if let Some(bytes) = program {
        stage.write(place::PROGRAM, bytes, true)?;
    }
    let settings = settings::of_image(&session.context, &stage, &base, &base_files, &folders)?;
    let parts =
        Parts { session, cache: &cache, base: &base, stage: &stage, settings, compression: request.compression };
    let (built, image) = parts.make_into(archive.as_mut())?;

    // The upload comes first, since the archive may replace the file that the base's layers lie in.
    let uploaded_bytes = registry.map(|registry| push(session, &registry, &image)).transpose()?;
    if let Some(archive) = archive {
        archive.finish()?;
    }
    Ok(Imaged {
        platform: original.platform,
        environment: original.environment,
        digest: image.manifest.digest(),
        tag,
        path,
        uploaded_bytes,
        layers: summaries(&base, built),
        base: base.name,
        has_cuenv,
        is_for_gpus: !stage.generation.record.cpu_on_purpose,
    })
}

impl Parts<'_> {
    /// Hashing the cache's layers takes nearly as long as writing the archive does, so the two run side by side.
    fn make_into(&self, mut archive: Option<&mut ArchiveWriter>) -> Result<(Vec<Built>, Image)> {
        let mut write = |image: &Image| archive.as_mut().map_or(Ok(()), |archive| archive.write(image));
        let (built, image) = self.make(Reuse::Unverified)?;
        let (written, are_intact) = rayon::join(|| write(&image), || layers::are_intact(self.cache, &built));
        if are_intact {
            return written.map(|()| (built, image));
        }
        self.session.reporter().warn("a layer in the cache was damaged, and is made again");
        let (built, image) = self.make(Reuse::IfIntact)?;
        write(&image).map(|()| (built, image))
    }

    fn make(&self, reuse: Reuse) -> Result<(Vec<Built>, Image)> {
        let built = layers::build(self.session, self.cache, self.stage, self.compression, reuse)?;
        let additions: Vec<_> = built.iter().map(addition).collect();
        Ok((built, Image::assemble(self.cache, self.base, &additions, self.settings.clone())?))
    }
}

/// Elsewhere a folder cannot hold an image's links, modes and names that differ just in case.
fn require_linux(session: &Session) -> Result<()> {
    if session.platform()?.is_linux() {
        return Ok(());
    }
    let hint = "on Windows, run it in WSL2; on a Mac, build from `cuenv export --format dockerfile`";
    Err(UsageError::invalid_argument("`cuenv image` runs only on Linux", hint).into())
}

/// Secrets, this machine's toolkit, and what names the project's folder. Returns those of `paths:` that are in it.
fn leave_out_what_stays_here(reporter: &dyn Reporter, original: &mut Original) -> Result<Vec<(String, Vec<String>)>> {
    let has_nvcc = original.locked()?.conda_package("cuda-nvcc").is_some();
    let manifest = &mut original.inputs.manifest;
    settings::leave_out_secrets(reporter, manifest);
    if manifest.toolchain && !has_nvcc {
        reporter.warn("the lock has no nvcc, so the image has none; what was compiled here goes in as it is");
        manifest.toolchain = false;
    }
    manifest.entry.clear();
    let mut folders = Vec::from_iter(std::mem::take(&mut manifest.paths));
    let is_in_project = |folder: &String| original.environment.project.is_some() && Path::new(folder).is_relative();
    let lost: Vec<_> =
        folders.iter_mut().flat_map(|(_, all)| all.extract_if(.., |folder| !is_in_project(folder))).collect();
    if !lost.is_empty() {
        reporter.warn(&format!("left out of `paths:`, since they are on this machine: {}", text::some_of(lost)));
    }
    if folders.iter().any(|(_, kept)| !kept.is_empty()) {
        reporter.inform("The folders of `paths:` are not copied: mount the project, and start commands in its folder");
    }
    Ok(folders)
}

/// The environment's name, in the few characters that an image's may have.
fn default_tag(environment: &Environment) -> String {
    let spelt = |name: &str, otherwise: &str| {
        let name = name.to_lowercase();
        let words: Vec<_> = regex!("[a-z0-9]+([._][a-z0-9]+)*").find_iter(&name).map(|word| word.as_str()).collect();
        if words.is_empty() { otherwise.into() } else { words.join("-") }
    };
    let variant = environment.variant.as_deref().unwrap_or_default();
    format!("{}:{}", spelt(&environment.name, "cuenv"), spelt(variant, "latest"))
}

fn output_path(session: &Session, output: &Path, confirm: Confirm) -> Result<PathBuf> {
    let path = paths::real(&session.context.directory.join(output));
    if path.exists() && !path.is_file() {
        let problem = format!("{} is not a plain file", output.display());
        return Err(UsageError::invalid_argument(problem, "give -o the name of a file, such as image.tar").into());
    }
    if path.exists()
        && !archive_reader::is_image(&path)
        && !confirm(&format!("{} is not an image. Replace it?", path.display()))
    {
        return Err(UsageError::OutputExists { path, kind: "an image" }.into());
    }
    Ok(path)
}

fn open_base(
    session: &Session,
    cache: &BlobCache,
    given: Option<&str>,
    processor: &Processor,
    needs: &[GlibcNeed],
) -> Result<(Base, BaseFiles)> {
    let open = |name| Base::open(&session.context, cache, name, &processor.architecture);
    let base = match given {
        Some(name) => open(name)?,
        None => open(base_choice::default_for(needs)?)
            .map_err(|error| error.at("the default base (--base names another)"))?,
    };
    let files = BaseFiles::of(&base, cache)?;
    base_choice::require_glibc(&base.name, &files, needs)?;
    base_choice::require_no_environment(&base.name, &files)?;
    base_choice::warn_of_driver(session.reporter(), &base.name, &files);
    Ok((base, files))
}

fn addition(built: &Built) -> Addition {
    let description = match built.tier {
        Tier::Cuenv => "cuenv itself".into(),
        Tier::Records => "cuenv's lock and records".into(),
        _ => built.packages.join(" "),
    };
    Addition { layer: built.layer.clone(), description }
}

fn push(session: &Session, registry: &Registry, image: &Image) -> Result<u64> {
    session.reporter().step(&format!("Pushing {}", registry.reference));
    registry.push(&session.context, image.blobs(), &image.manifest)
}

fn summaries(base: &Base, built: Vec<Built>) -> Vec<LayerSummary> {
    let of_base = base.layers.iter().map(|layer| LayerSummary {
        digest: layer.blob.digest(),
        bytes: layer.blob.size(),
        holds: None,
        packages: Vec::new(),
        reused: true,
    });
    let own = built.into_iter().map(|built| LayerSummary {
        digest: built.layer.blob.digest(),
        bytes: built.layer.blob.size(),
        holds: Some(built.tier),
        packages: built.packages,
        reused: built.is_reused,
    });
    of_base.chain(own).collect()
}
