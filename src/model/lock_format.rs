//! The lock on disk: rattler_lock's format, then a `cuenv:` block for what that cannot say.

use std::{
    collections::{BTreeMap, BTreeSet},
    error::Error as StdError,
    path::Path,
    str::FromStr,
};

use indexmap::IndexMap;
use rattler_conda_types::Subdir;
use rattler_lock::{
    LockFile, PackageHashes, PlatformData, PypiDistributionData, PypiPackageData, PypiSourceData, UrlOrPath, Verbatim,
};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{
    model::{
        error::Result,
        errors::{solve::SolveError, usage::UsageError},
        groups::GroupPackages,
        lock::{Lock, Locked, Note},
        locks::Locks,
        pypi_package::{IndexKind, Location, PypiPackage},
        requests::Requests,
        route::Route,
        template::Template,
        variant,
    },
    util::{conflict_markers, digest, error::describe, stored, text, yaml},
};

pub const FORMAT: u32 = 2;

type Failure = Box<dyn StdError>;

#[derive(Serialize, Deserialize)]
struct Document<T> {
    cuenv: T,
}

#[derive(Deserialize)]
struct Header {
    format: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Block {
    format: u32,
    /// Never read. It is written in format 1, because the first release refuses a lock without it.
    #[serde(skip_deserializing, skip_serializing_if = "String::is_empty")]
    digest: String,
    requests: Requests,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    build_inputs: Option<BTreeMap<String, String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    template: Option<Template>,
    /// This and `template` are for a manifest that is solved just as it is written. Any other has `variants`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    platforms: BTreeMap<String, PlatformBlock>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    variants: IndexMap<String, VariantBlock>,
}

/// Its packages are in rattler_lock's environment of the same name.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct VariantBlock {
    requests: Requests,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    build_inputs: Option<BTreeMap<String, String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    template: Option<Template>,
    platforms: BTreeMap<String, PlatformBlock>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct PlatformBlock {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    route: Option<Route>,
    virtual_packages: Vec<String>,
    channels: Vec<Url>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    notes: Vec<Note>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    install_order: Vec<PypiEntry>,
    /// What the extras of conda's Python packages require.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    conda_extras: BTreeMap<String, Vec<String>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    groups: BTreeMap<String, GroupPackages>,
}

#[derive(Serialize, Deserialize)]
struct PypiEntry {
    name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    index: Option<IndexKind>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    editable: bool,
}

/// `file` is how errors name it.
pub fn parse(file: &str, text: &str) -> Result<Locks> {
    conflict_markers::refuse(
        file,
        text,
        "take either side (`git checkout --theirs cuenv.lock`), then run `cuenv lock`",
    )?;
    yaml::require_shallow(text).map_err(|reason| UsageError::InvalidLock { file: file.into(), reason })?;
    let invalid =
        |error: &(dyn StdError + 'static)| UsageError::InvalidLock { file: file.into(), reason: describe(error) };
    let header: Document<Header> = yaml::from_str(text).map_err(|error| invalid(&error))?;
    stored::require_known_format(file, Some(header.cuenv.format), FORMAT)?;
    Ok(decode(text).map_err(|error| invalid(&*error))?)
}

/// For text that cuenv wrote of one environment, such as a pack's.
pub fn parse_single(file: &str, text: &str) -> Result<Lock> {
    Ok(parse(file, text)?.variant(variant::DEFAULT)?.clone())
}

pub fn render(locks: &Locks) -> Result<String> {
    Ok(encode(locks).map_err(|error| SolveError::Unwritable(describe(&*error)))?)
}

pub fn render_single(lock: &Lock) -> Result<String> {
    render(&lock.clone().into())
}

fn encode(locks: &Locks) -> Result<String, Failure> {
    let mut block = Block {
        format: FORMAT,
        digest: String::new(),
        requests: locks.requests.clone(),
        build_inputs: locks.build_inputs.clone(),
        template: None,
        platforms: BTreeMap::new(),
        variants: IndexMap::new(),
    };
    if let Some(lock) = locks.plain() {
        let VariantBlock { template, platforms, .. } = variant_block(lock);
        block = Block { template, platforms, ..block };
        // What was read from format 1 lacks what format 2 promises.
        if lock.platforms.values().any(|locked| locked.requires.is_none()) {
            block = Block { format: 1, digest: digest::sha256_hex(lock.requests.lines().join("\n")), ..block };
        }
    } else {
        block.variants = locks.variants.iter().map(|(name, lock)| (name.clone(), variant_block(lock))).collect();
    }
    Ok(encode_packages(locks)?.render_to_string()? + &yaml::to_string(&Document { cuenv: block })?)
}

fn encode_packages(locks: &Locks) -> Result<LockFile, Failure> {
    let mut builder = LockFile::builder();
    // Variants share a platform's entry, so it has the first one's virtual packages. Each one's own are in the block.
    let platforms = locks.variants.values().rev().flat_map(|lock| &lock.platforms);
    for (platform, locked) in platforms.collect::<BTreeMap<_, _>>() {
        let virtual_packages = locked.virtual_packages.clone();
        builder = builder.add_platform(PlatformData {
            name: platform.as_str().parse()?,
            subdir: *platform,
            virtual_packages,
        })?;
    }
    let requirements = requirements_by_file(locks);
    for (name, lock) in &locks.variants {
        for (platform, locked) in &lock.platforms {
            for record in &locked.conda {
                builder.add_conda_package(name, platform.as_str(), record.clone().into())?;
            }
            for package in &locked.pypi {
                let data = encode_pypi(package, &requirements[package.location.as_str()])?;
                builder.add_pypi_package(name, platform.as_str(), data)?;
            }
        }
        let channels = lock.platforms.values().flat_map(|locked| &locked.channels).map(Url::to_string);
        builder.set_channels(name, text::unique(channels));
    }
    Ok(builder.finish())
}

/// A file is listed once, so it has what it requires on any platform and in any variant.
fn requirements_by_file(locks: &Locks) -> BTreeMap<&str, BTreeSet<&str>> {
    let mut by_file = BTreeMap::<_, BTreeSet<_>>::new();
    for locked in locks.all_locked() {
        for package in &locked.pypi {
            let own = locked.requires.as_ref().and_then(|requires| requires.get(&package.name));
            by_file.entry(package.location.as_str()).or_default().extend(own.into_iter().flatten().map(String::as_str));
        }
    }
    by_file
}

fn variant_block(lock: &Lock) -> VariantBlock {
    VariantBlock {
        requests: lock.requests.clone(),
        build_inputs: lock.build_inputs.clone(),
        template: lock.template.clone(),
        platforms: lock
            .platforms
            .iter()
            .map(|(platform, locked)| (platform.to_string(), platform_block(locked)))
            .collect(),
    }
}

fn platform_block(locked: &Locked) -> PlatformBlock {
    let entry = |package: &PypiPackage| PypiEntry {
        name: package.name.clone(),
        size: package.size,
        index: package.index.clone(),
        editable: package.is_editable,
    };
    let mut conda_extras = locked.requires.clone().unwrap_or_default();
    conda_extras.retain(|name, _| locked.pypi_package(name).is_none());
    PlatformBlock {
        conda_extras,
        groups: locked.groups.clone(),
        route: locked.route,
        virtual_packages: locked.virtual_packages.clone(),
        channels: locked.channels.clone(),
        notes: locked.notes.clone(),
        install_order: locked.pypi.iter().map(entry).collect(),
    }
}

fn encode_pypi(package: &PypiPackage, requirements: &BTreeSet<&str>) -> Result<PypiPackageData, Failure> {
    let location = match &package.location {
        Location::Archive(url) | Location::Git(url) => Verbatim::new(UrlOrPath::Url(url.clone())),
        Location::Path(path) => Verbatim::new_with_given(path.parse()?, path.clone()),
    };
    let name = package.name.parse()?;
    let requires_dist = requirements.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
    Ok(match &package.version {
        None => {
            PypiSourceData { name, location, requires_dist, requires_python: None, source_data: Default::default() }
                .into()
        }
        Some(version) => {
            let hash = package
                .sha256
                .as_deref()
                .and_then(rattler_digest::parse_digest_from_hex::<rattler_digest::Sha256>)
                .map(PackageHashes::Sha256);
            PypiDistributionData {
                name,
                version: version.parse()?,
                location,
                index_url: None,
                hash,
                requires_dist,
                requires_python: None,
            }
            .into()
        }
    })
}

fn decode(text: &str) -> Result<Locks, Failure> {
    let Block { format, requests, build_inputs, template, platforms, mut variants, .. } =
        yaml::from_str::<Document<Block>>(text)?.cuenv;
    if variants.is_empty() {
        let only = VariantBlock { requests: requests.clone(), build_inputs: build_inputs.clone(), template, platforms };
        variants.insert(variant::DEFAULT.into(), only);
    }
    let file = LockFile::from_str_with_base_directory(text, Some(Path::new("/")))?;
    let mut locks = Locks { requests, build_inputs, variants: IndexMap::new() };
    for (name, block) in variants {
        if let Some(problem) = block.template.as_ref().and_then(Template::problem) {
            return Err(problem.into());
        }
        let mut platforms = BTreeMap::new();
        for (platform, extra) in block.platforms {
            let mut locked = decode_platform(&file, &name, &platform, extra)?;
            if format < 2 {
                locked.requires = None;
            }
            platforms.insert(Subdir::from_str(&platform)?, locked);
        }
        locks.variants.insert(
            name,
            Lock { requests: block.requests, build_inputs: block.build_inputs, template: block.template, platforms },
        );
    }
    Ok(locks)
}

fn decode_platform(file: &LockFile, variant: &str, name: &str, extra: PlatformBlock) -> Result<Locked, Failure> {
    let environment = file.environment(variant).ok_or_else(|| format!("it has no {variant} environment"))?;
    let platform = file.platform(name).ok_or_else(|| format!("it lists no packages for {name}"))?;
    let mut conda = environment.conda_repodata_records(platform)?.unwrap_or_default();
    conda.sort_by(|a, b| a.package_record.name.cmp(&b.package_record.name));
    let listed = environment.pypi_packages(platform).into_iter().flatten();
    let listed: BTreeMap<_, _> = listed.map(|data| (data.name().as_ref(), data)).collect();
    let mut ordered: Vec<_> = extra.install_order.iter().map(|entry| entry.name.as_str()).collect();
    ordered.sort();
    if !listed.keys().eq(&ordered) {
        return Err(format!("its PyPI packages for {name} differ from its install order").into());
    }
    let pypi = extra.install_order.into_iter().map(|entry| decode_pypi(entry, &listed)).collect::<Result<_, _>>()?;
    let mut requires = extra.conda_extras;
    for (name, data) in listed.iter().filter(|(_, data)| !requirements_of(data).is_empty()) {
        requires.insert(name.to_string(), requirements_of(data).iter().map(ToString::to_string).collect());
    }
    Ok(Locked {
        route: extra.route,
        virtual_packages: extra.virtual_packages,
        channels: extra.channels,
        conda,
        pypi,
        notes: extra.notes,
        requires: Some(requires),
        groups: extra.groups,
    })
}

fn requirements_of(data: &PypiPackageData) -> &[pep508_rs::Requirement] {
    match data {
        PypiPackageData::Distribution(data) => &data.requires_dist,
        PypiPackageData::Source(data) => &data.requires_dist,
    }
}

fn decode_pypi(entry: PypiEntry, listed: &BTreeMap<&str, &PypiPackageData>) -> Result<PypiPackage, Failure> {
    let data = listed.get(entry.name.as_str()).ok_or_else(|| format!("{} has no package entry", entry.name))?;
    let location = match data.location().inner() {
        UrlOrPath::Url(url) if url.scheme().starts_with("git+") => Location::Git(url.clone()),
        UrlOrPath::Url(url) => Location::Archive(url.clone()),
        UrlOrPath::Path(path) => Location::Path(data.location().given().unwrap_or(path.as_str()).into()),
    };
    let wheel = data.as_wheel();
    Ok(PypiPackage {
        name: entry.name,
        version: wheel.map(|wheel| wheel.version.to_string()),
        location,
        sha256: wheel.and_then(|wheel| wheel.hash.as_ref()?.sha256()).map(hex::encode),
        size: entry.size,
        index: entry.index,
        is_editable: entry.editable,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::code::Code;

    fn sample() -> Lock {
        let package = |name: &str, version: Option<&str>, location| PypiPackage {
            name: name.into(),
            version: version.map(String::from),
            sha256: matches!(location, Location::Archive(_)).then(|| "ab".repeat(32)),
            is_editable: version.is_none(),
            location,
            size: Some(7),
            index: None,
        };
        let pypi = vec![
            package(
                "torch",
                Some("1.12.1+cu113"),
                Location::Archive("http://h.test/torch-1.12.1%2Bcu113-py3-none-any.whl".parse().unwrap()),
            ),
            package(
                "clip",
                Some("1.0"),
                Location::Git("git+https://h.test/clip.git@0123abc#subdirectory=src".parse().unwrap()),
            ),
            package("mine", None, Location::Path(".".into())),
            package("local", Some("2.0"), Location::Path("./wheels/local-2.0-py3-none-any.whl".into())),
        ];
        let notes =
            vec![Note::new(Code::AsOfRelaxed, "known"), Note::new(Code::Unknown("from-the-future".into()), "later")];
        let locked = Locked { route: Some(Route::Wheels), pypi, notes, ..Default::default() };
        let template = "{name: x, cuda: 11.0, python: 3.10, routes: [{route: wheels, conda: [a=1], pip: [b<2]}]}";
        Lock {
            template: Some(yaml::from_str(template).unwrap()),
            platforms: [(Subdir::Linux64, locked)].into(),
            ..Lock::default()
        }
    }

    #[test]
    fn every_kind_of_package_survives_a_round_trip() {
        assert_eq!(parse_single("f", &render_single(&sample()).unwrap()).unwrap(), sample());
    }

    #[test]
    fn variants_survive_a_round_trip_with_their_requirements_and_groups() {
        let mut lock = sample();
        let locked = lock.platforms.get_mut(&Subdir::Linux64).unwrap();
        let requires = [("clip", "torch>=1.7,<2"), ("mine", "clip"), ("numpy", "local==2.0")];
        locked.requires = Some(requires.map(|(name, needed)| (name.into(), vec![needed.into()])).into());
        locked.groups.insert("dev".into(), GroupPackages { conda: Vec::new(), pypi: vec!["local".into()] });
        let mut other = lock.clone();
        other.platforms.get_mut(&Subdir::Linux64).unwrap().virtual_packages.push("__cuda=12.6".into());
        let locks = Locks { variants: [("new".into(), lock), ("old".into(), other)].into(), ..Locks::default() };
        let text = render(&locks).unwrap();
        assert!(text.contains("  format: 2") && text.contains("requires_dist:"), "{text}");
        assert_eq!(parse("f", &text).unwrap(), locks);
    }

    #[test]
    fn an_install_order_that_names_one_package_in_place_of_another_is_refused() {
        let text = render_single(&sample()).unwrap().replace("- name: local", "- name: torch");
        assert!(parse_single("f", &text).unwrap_err().to_string().contains("differ from its install order"));
    }

    #[test]
    fn the_digest_is_not_needed() {
        let text = render_single(&sample()).unwrap();
        let without = text::join(text.lines().filter(|line| !line.starts_with("  digest:")), "\n");
        assert!(without.len() + 64 < text.len());
        assert_eq!(parse_single("f", &without).unwrap(), sample());
    }

    #[test]
    fn a_newer_format_and_a_conflict_are_named() {
        let text = render_single(&sample()).unwrap();
        let code = |text: String| parse_single("f", &text).unwrap_err().stable_code();
        assert_eq!(code(text.replacen("  format: 1", "  format: 3", 1)), "newer-format");
        assert_eq!(code(format!("<<<<<<< HEAD\n{text}")), "merge-conflict");
    }

    #[test]
    fn a_lock_with_lines_missing_never_panics() {
        let text = render_single(&sample()).unwrap();
        let mut random = fastrand::Rng::with_seed(4);
        let damaged = (0..150).map(|_| text::join(text.lines().filter(|_| random.u8(..40) > 0), "\n"));
        assert!(damaged.filter(|text| parse_single("f", text).is_err()).count() > 50);
    }
}
