//! An image's variables. They are in its configuration, since `docker exec` and `apptainer exec` skip entry points.

use std::path::{Path, PathBuf};

use oci_spec::image::Config;

use crate::{
    env::{
        activation::{
            activate,
            state::{Chosen, State},
            views,
        },
        store::{generation::Generation, record::Record},
    },
    model::{cuda::CudaVersion, error::Result, manifest::Manifest, progress::Reporter},
    ops::image::{masking::Mask, place, stage::Stage},
    regex,
    sources::{
        context::Context,
        oci::{base::Base, base_files::BaseFiles},
    },
    util::{
        files, os, paths, redact, text,
        variables::{ACTIVATION_STATE, Variables},
    },
};

/// Docker's, for an image that sets none.
pub const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// A base sets these for its own Python or CUDA.
const NOT_INHERITED: [&str; 14] = [
    "BASH_ENV",
    "CONDA_DEFAULT_ENV",
    "CONDA_PREFIX",
    "CUDA_HOME",
    "CUDA_PATH",
    "CUDA_VERSION",
    "CUENV_ISOLATE",
    ACTIVATION_STATE,
    "NVIDIA_REQUIRE_CUDA",
    "NVIDIA_VISIBLE_DEVICES",
    "PIP_CONSTRAINT",
    "PYTHONPATH",
    "TORCH_CUDA_ARCH_LIST",
    "UV_CONSTRAINT",
];

pub fn leave_out_secrets(reporter: &dyn Reporter, manifest: &mut Manifest) {
    let secrets: Vec<_> = manifest.variables.extract_if(.., |name, value| is_secret(name, value)).collect();
    if !secrets.is_empty() {
        let names = text::some_of(secrets.into_iter().map(|(name, _)| name));
        reporter.warn(&format!("left out of the image as credentials: {names}; set them as you start the container"));
    }
}

/// By its name, or by the shape of its value.
pub fn is_secret(name: &str, value: &str) -> bool {
    let is_setting = regex!(r"(?i)^([0-9]{0,5}|true|false|yes|no|on|off)$").is_match(value);
    let is_named_so =
        regex!(r"(?i)PASSW|SECRET|(TOKEN|APIKEY|_PWD|(^|_)(PASS|KEY|CREDENTIALS?|AUTH))(_|$)").is_match(name);
    (is_named_so && !is_setting) || redact::has_secret(value)
}

/// `paths` are the manifest's, and stay relative, since the project's folder is mounted wherever the user likes.
pub fn of_image(
    context: &Context,
    stage: &Stage,
    base: &Base,
    base_files: &BaseFiles,
    paths: &[(String, Vec<String>)],
) -> Result<Config> {
    let mut settings = base.configuration.config().clone().unwrap_or_default();
    let inherited = settings.env().iter().flatten().filter_map(|setting| setting.split_once('='));
    let mut before: Variables = inherited.filter(|(name, _)| !NOT_INHERITED.contains(name)).collect();
    hide_conflicting_libraries(stage, base_files, &mut before)?;
    for (name, folders) in paths {
        if name == "PATH" && before.text("PATH").is_none() {
            before.set("PATH", USUAL_PATH);
        }
        before.prepend(name, folders.iter().map(PathBuf::from));
    }
    let variables = stage.as_if_in_place(|| activated(context, &stage.generation, &stage.root, before))?;
    // A login shell's /etc/profile starts PATH anew.
    let own_folders = format!("{}/bin:{}", stage.generation.built_at().display(), place::PROGRAM_FOLDER);
    stage.write("/etc/profile.d/zz-cuenv.sh", format!("export PATH=\"{own_folders}:$PATH\"\n"), false)?;

    // torch makes a temporary folder as it is imported, and a volume stays writable under `docker run --read-only`.
    let volumes = text::unique(settings.volumes().iter().flatten().cloned().chain(["/tmp".into()]));
    // The base's entry point may activate its own Python, and its command is then only that one's arguments.
    let has_entry_point = settings.entrypoint().as_ref().is_some_and(|words| !words.is_empty());
    let command = settings.cmd().clone().filter(|words| !words.is_empty() && !has_entry_point);
    settings
        .set_env(Some(
            variables.iter().map(|(name, value)| format!("{}={}", name.display(), value.display())).collect(),
        ))
        .set_volumes(Some(volumes))
        .set_entrypoint(None)
        .set_cmd(Some(command.unwrap_or_else(|| vec!["/bin/sh".into()])));
    Ok(settings)
}

/// All the variables of an image that starts from `before`. The generation lies under `root`, and may be empty.
pub fn activated(context: &Context, generation: &Generation, root: &Path, mut before: Variables) -> Result<Variables> {
    let record = &generation.record;
    before.set("PATH", format!("{}:{}", place::PROGRAM_FOLDER, before.text("PATH").unwrap_or(USUAL_PATH)));
    before.set("CUENV_HOME", place::HOME);
    before.set("CUENV_CONFIG_DIR", format!("{}/config", place::HOME));
    // Python's last resort for the name of a user whom /etc/passwd lacks. torch asks for that as it sets up an optimizer.
    before.set("USERNAME", "user");
    ask_for_gpus(record, &mut before);

    let mut variables = as_packages_set_them(context, generation, root, &before)?;
    if !record.variables.contains_key("TORCH_EXTENSIONS_DIR") {
        // The environment's own folder for these is read-only here.
        variables.put("TORCH_EXTENSIONS_DIR".into(), before.get("TORCH_EXTENSIONS_DIR").map(Into::into));
    }
    State::between(&before, &variables, generation.built_at(), Chosen::ByName).store(&mut variables);
    // Apptainer passes on each of the host's variables that the image does not set.
    // Before 3.7, Python takes an empty home for a real one, and does not start.
    if record.python.as_ref().is_some_and(|version| !version.is_before(&[3, 7])) {
        variables.set("PYTHONHOME", "");
    }
    Ok(variables)
}

/// Less those that a script made of the user's home or working folder, which are not known until the image runs.
fn as_packages_set_them(
    context: &Context,
    generation: &Generation,
    root: &Path,
    before: &Variables,
) -> Result<Variables> {
    let home = root.with_file_name("home");
    let mut with_home = before.clone();
    with_home.set("HOME", &home);
    let mut staged = activate::for_another_machine(&*context.reporter, generation, &with_home)?;
    if staged.path("HOME").as_ref() == Some(&home) {
        staged.put("HOME".into(), before.get("HOME").map(Into::into));
    }

    let to_image = Mask::default().moving(root, "".as_ref());
    let users_folders = Mask::default().hiding(&home).hiding(&context.directory);
    let mut variables = before.clone();
    for (name, value) in before.changes_to(&staged) {
        let Some(value) = value else {
            variables.unset(name);
            continue;
        };
        let name = name.to_string_lossy().into_owned();
        let value = to_image.string(&value.to_string_lossy());
        let is_known = |part: &&str| {
            users_folders.string(part) == *part
                || part.contains(place::HOME)
                || before.text(&name).is_some_and(|old| old.contains(part))
                || generation.record.variables.contains_key(&name)
        };
        let parts = if name.ends_with("PATH") { value.split(':').collect() } else { vec![value.as_str()] };
        let (known, unknown): (Vec<_>, Vec<_>) = parts.into_iter().partition(is_known);
        if !unknown.is_empty() {
            context
                .reporter
                .warn(&format!("{name} depends on the user's folders, which in the image only `cuenv run` adds"));
        }
        if !known.is_empty() {
            variables.set(&name, known.join(":"));
        }
    }
    Ok(variables)
}

/// NVIDIA's container toolkit reads these, to know which GPUs and which of the driver's libraries to mount.
fn ask_for_gpus(record: &Record, variables: &mut Variables) {
    if record.cpu_on_purpose {
        return;
    }
    variables.set("NVIDIA_VISIBLE_DEVICES", "all");
    let of_base = variables.text("NVIDIA_DRIVER_CAPABILITIES").into_iter().flat_map(|list| list.split(','));
    let capabilities = text::unique(of_base.chain(["compute", "utility"]));
    let capabilities = if capabilities.contains(&"all") { "all".into() } else { capabilities.join(",") };
    variables.set("NVIDIA_DRIVER_CAPABILITIES", capabilities);
    // Google's Kubernetes has no such toolkit, and just mounts the driver here.
    for (name, folder) in [("LD_LIBRARY_PATH", "/usr/local/nvidia/lib64"), ("PATH", "/usr/local/nvidia/bin")] {
        variables.set_paths(name, &text::unique(variables.paths(name).into_iter().chain([folder.into()])));
    }
    if let Some(cuda) = record.cuda_runtime() {
        variables.set("NVIDIA_REQUIRE_CUDA", format!("cuda>={}", oldest_driver_for(cuda)));
    }
}

/// From CUDA 11 on, a runtime works on any driver of its major version.
fn oldest_driver_for(cuda: CudaVersion) -> CudaVersion {
    CudaVersion::new(cuda.major(), if cuda.major() >= 11 { 0 } else { cuda.minor() })
}

/// As activation does on a host: a folder of the base's that conflicts gives way to links to its other libraries.
fn hide_conflicting_libraries(stage: &Stage, base_files: &BaseFiles, variables: &mut Variables) -> Result<()> {
    let mut folders = Vec::new();
    for (number, folder) in variables.paths("LD_LIBRARY_PATH").into_iter().enumerate() {
        let (hidden, kept): (Vec<_>, Vec<_>) = base_files
            .libraries_in(&folder)
            .into_iter()
            .partition(|path| views::conflicts(&stage.generation.record, path));
        if hidden.is_empty() {
            folders.push(folder);
            continue;
        }
        let view = Path::new(place::HOME).join(format!("views/base-{number}"));
        for library in &kept {
            let link = place::under(&stage.root, view.join(paths::file_name(library)));
            files::make_room(&link)?;
            os::symlink(library, &link)?;
        }
        if !kept.is_empty() {
            folders.push(view);
        }
    }
    variables.set_paths("LD_LIBRARY_PATH", &folders);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_told_from_a_setting() {
        for (name, value, expected) in [
            ("WANDB_API_KEY", "0123456789abcdef", true),
            ("PGPASSWORD", "hunter2", true),
            ("MYSQL_PWD", "hunter2", true),
            ("db_password", "hunter2", true),
            ("AWS_SECRET_ACCESS_KEY", "x/y", true),
            ("TRACKING_URI", "https://me:pw@runs.test", true),
            ("TOKENIZERS_PARALLELISM", "false", false),
            ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", false),
            ("KEYBOARD", "us", false),
        ] {
            assert_eq!(is_secret(name, value), expected, "{name}");
        }
    }
}
