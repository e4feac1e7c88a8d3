//! The lock on disk: rattler_lock's format, then a `cuenv:` block for what that cannot say.

use std::{collections::BTreeMap, error::Error as StdError, path::Path, str::FromStr};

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
        lock::{Lock, Locked, Note},
        pypi_package::{IndexKind, Location, PypiPackage},
        requests::Requests,
        route::Route,
        template::Template,
    },
    util::{conflict_markers, digest, error::describe, stored, text, yaml},
};

const FORMAT: u32 = 1;

const ENVIRONMENT: &str = "default";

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
    /// Never read. It is written because the first release refuses a lock without it.
    #[serde(skip_deserializing)]
    digest: String,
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
pub fn parse(file: &str, text: &str) -> Result<Lock> {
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

pub fn render(lock: &Lock) -> Result<String> {
    Ok(encode(lock).map_err(|error| SolveError::Unwritable(describe(&*error)))?)
}

fn encode(lock: &Lock) -> Result<String, Failure> {
    let mut builder = LockFile::builder();
    let mut platforms = BTreeMap::new();
    for (platform, locked) in &lock.platforms {
        let name = platform.as_str();
        let virtual_packages = locked.virtual_packages.clone();
        builder = builder.add_platform(PlatformData { name: name.parse()?, subdir: *platform, virtual_packages })?;
        for record in &locked.conda {
            builder.add_conda_package(ENVIRONMENT, name, record.clone().into())?;
        }
        for package in &locked.pypi {
            builder.add_pypi_package(ENVIRONMENT, name, encode_pypi(package)?)?;
        }
        platforms.insert(name.to_string(), platform_block(locked));
    }
    let channels = lock.platforms.values().flat_map(|locked| &locked.channels).map(Url::to_string);
    builder.set_channels(ENVIRONMENT, text::unique(channels));
    let block = Block {
        format: FORMAT,
        digest: digest::sha256_hex(lock.requests.lines().join("\n")),
        requests: lock.requests.clone(),
        build_inputs: lock.build_inputs.clone(),
        template: lock.template.clone(),
        platforms,
    };
    Ok(builder.finish().render_to_string()? + &yaml::to_string(&Document { cuenv: block })?)
}

fn platform_block(locked: &Locked) -> PlatformBlock {
    let entry = |package: &PypiPackage| PypiEntry {
        name: package.name.clone(),
        size: package.size,
        index: package.index.clone(),
        editable: package.is_editable,
    };
    PlatformBlock {
        route: locked.route,
        virtual_packages: locked.virtual_packages.clone(),
        channels: locked.channels.clone(),
        notes: locked.notes.clone(),
        install_order: locked.pypi.iter().map(entry).collect(),
    }
}

fn encode_pypi(package: &PypiPackage) -> Result<PypiPackageData, Failure> {
    let location = match &package.location {
        Location::Archive(url) | Location::Git(url) => Verbatim::new(UrlOrPath::Url(url.clone())),
        Location::Path(path) => Verbatim::new_with_given(path.parse()?, path.clone()),
    };
    let name = package.name.parse()?;
    let requires_dist = Vec::new();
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

fn decode(text: &str) -> Result<Lock, Failure> {
    let block = yaml::from_str::<Document<Block>>(text)?.cuenv;
    if let Some(problem) = block.template.as_ref().and_then(Template::problem) {
        return Err(problem.into());
    }
    let file = LockFile::from_str_with_base_directory(text, Some(Path::new("/")))?;
    let environment = file.environment(ENVIRONMENT).ok_or("it has no default environment")?;
    let mut platforms = BTreeMap::new();
    for (name, extra) in block.platforms {
        let platform = file.platform(&name).ok_or_else(|| format!("it lists no packages for {name}"))?;
        let mut conda = environment.conda_repodata_records(platform)?.unwrap_or_default();
        conda.sort_by(|a, b| a.package_record.name.cmp(&b.package_record.name));
        let listed = environment.pypi_packages(platform).into_iter().flatten();
        let listed: BTreeMap<_, _> = listed.map(|data| (data.name().as_ref(), data)).collect();
        let mut ordered: Vec<_> = extra.install_order.iter().map(|entry| entry.name.as_str()).collect();
        ordered.sort();
        if !listed.keys().eq(&ordered) {
            return Err(format!("its PyPI packages for {name} differ from its install order").into());
        }
        let pypi =
            extra.install_order.into_iter().map(|entry| decode_pypi(entry, &listed)).collect::<Result<_, _>>()?;
        platforms.insert(
            Subdir::from_str(&name)?,
            Locked {
                route: extra.route,
                virtual_packages: extra.virtual_packages,
                channels: extra.channels,
                conda,
                pypi,
                notes: extra.notes,
            },
        );
    }
    Ok(Lock { requests: block.requests, build_inputs: block.build_inputs, template: block.template, platforms })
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
        assert_eq!(parse("f", &render(&sample()).unwrap()).unwrap(), sample());
    }

    #[test]
    fn an_install_order_that_names_one_package_in_place_of_another_is_refused() {
        let text = render(&sample()).unwrap().replace("- name: local", "- name: torch");
        assert!(parse("f", &text).unwrap_err().to_string().contains("differ from its install order"));
    }

    #[test]
    fn the_digest_is_not_needed() {
        let text = render(&sample()).unwrap();
        let without = text::join(text.lines().filter(|line| !line.starts_with("  digest:")), "\n");
        assert!(without.len() + 64 < text.len());
        assert_eq!(parse("f", &without).unwrap(), sample());
    }

    #[test]
    fn a_newer_format_and_a_conflict_are_named() {
        let text = render(&sample()).unwrap();
        let code = |text: String| parse("f", &text).unwrap_err().stable_code();
        assert_eq!(code(text.replacen("  format: 1", "  format: 2", 1)), "newer-format");
        assert_eq!(code(format!("<<<<<<< HEAD\n{text}")), "merge-conflict");
    }

    #[test]
    fn a_lock_with_lines_missing_never_panics() {
        let text = render(&sample()).unwrap();
        let mut random = fastrand::Rng::with_seed(4);
        let damaged = (0..150).map(|_| text::join(text.lines().filter(|_| random.u8(..40) > 0), "\n"));
        assert!(damaged.filter(|text| parse("f", text).is_err()).count() > 50);
    }
}
