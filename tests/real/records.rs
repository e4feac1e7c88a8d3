//! Solves on the real records of the pytorch and nvidia channels, served on loopback, over the real conda-forge.

use std::io::{Read, Write};

use cuenv::{
    model::{
        cuda::CudaVersion,
        route::Route,
        template::{Recipe, Template},
        version::Version,
    },
    util::{files, paths},
};
use rattler_conda_types::Subdir;
use serde_json::Value;

use crate::{
    USER,
    support::{repository, sandbox::*, server::Server, shared, write},
};

/// A user who may also reach those two channels, and a wheel index with metadata for the examples' torch.
fn with_channels(name: &str) -> Option<Sandbox> {
    let channels = shared("facts/channels")?;
    let served = USER.path(name);
    let mut records = Vec::new();
    flate2::read::GzDecoder::new(std::fs::File::open(channels.join("pytorch/linux-64/repodata.json.gz")).unwrap())
        .read_to_end(&mut records)
        .unwrap();
    write(served.join("pytorch/linux-64/repodata.json"), records);

    for (folder, version, tags) in
        [("cu111", "1.8.1+cu111", "cp37-cp37m-win_amd64"), ("cu90", "0.4.1", "cp36-cp36m-linux_x86_64")]
    {
        let mut wheel = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        let file = format!("torch-{version}-{tags}.whl");
        wheel
            .start_file(format!("torch-{version}.dist-info/METADATA"), zip::write::SimpleFileOptions::default())
            .unwrap();
        write!(wheel, "Metadata-Version: 2.1\nName: torch\nVersion: {version}\n").unwrap();
        for (name, contents) in [("WHEEL", "Wheel-Version: 1.0\n"), ("RECORD", "")] {
            wheel
                .start_file(format!("torch-{version}.dist-info/{name}"), zip::write::SimpleFileOptions::default())
                .unwrap();
            wheel.write_all(contents.as_bytes()).unwrap();
        }
        write(served.join(folder).join("torch").join(&file), wheel.finish().unwrap().into_inner());
        write(
            served.join(folder).join("torch/index.html"),
            format!("<a href='{}'>torch</a>", file.replace('+', "%2B")),
        );
    }

    let url = Server::start(vec![served.clone(), channels]).url;
    let condarc = write(served.join("condarc"), format!("custom_channels:\n  pytorch: {url}\n  nvidia: {url}\n"));
    Some(
        USER.with("CONDARC", condarc)
            .with("CONDA_ALLOWLIST_CHANNELS", "conda-forge,pytorch,nvidia")
            .with("CUENV_TORCH_INDEX", url),
    )
}

#[test]
#[ignore = "needs conda-forge"]
fn the_official_cuda_builds_win() {
    let Some(user) = with_channels("official") else { return };
    let solved = |template: &str, names: &[&str]| {
        let planned = user.json(&format!("create {template} --dry-run"), 0);
        assert_eq!(planned["route"], "channels", "{}", planned["passed_over"]);
        cuenv::util::text::join(
            names.iter().map(|name| {
                ["name", "version", "build", "source"]
                    .map(|field| text(&named(&planned["packages"], name)[field]))
                    .join(" ")
            }),
            "\n",
        )
    };
    let packages = solved("torch112", &["pytorch", "torchvision", "torchaudio", "cudatoolkit", "mkl"]);
    contains(
        &packages,
        &[
            "pytorch 1.12.1 py3.7_cuda11.3_cudnn8.3.2_0 pytorch",
            "torchvision 0.13.1 py37_cu113",
            "torchaudio 0.12.1 py37_cu113",
            "cudatoolkit 11.3.",
        ],
    );
    assert!(Version::of(packages.split("mkl ").last().unwrap()) < Version::of("2024.1"));
    contains(
        solved("torch-2.0-cu118", &["pytorch", "pytorch-cuda", "torchaudio"]),
        &["pytorch 2.0.1 py3.10_cuda11.8", "pytorch-cuda 11.8", "py310_cu118"],
    );
    assert!(
        solved("torch-2.0-cu118", &["libcublas", "cuda-cudart", "libcusparse"])
            .lines()
            .all(|line| line.ends_with(" nvidia"))
    );
    contains(
        solved("torch-1.13-cu117", &["pytorch"])
            + &solved("torch-1.11-cu113", &["pytorch"])
            + &solved("torch-1.12-cu102", &["pytorch"]),
        &["cuda11.7", "cuda11.3", "cuda10.2"],
    );
}

#[test]
#[ignore = "needs conda-forge"]
fn every_template_of_the_channels_route_locks_whole() {
    let Some(user) = with_channels("sweep") else { return };
    let catalog = cuenv::catalog::lookup::Catalog::built_in();

    let mut failures = Vec::new();
    let mut swept = 0;
    for (template, _) in
        catalog.of_framework("torch").into_iter().filter(|(template, release)| is_recorded(template, release))
    {
        let Some(recipe) = template.recipe(Subdir::Linux64, Route::Channels) else { continue };
        swept += 1;
        // The toolchain only adds requirements, so this stands for the plain solve too.
        let ran = user.cuenv(&format!("--json create {} --route channels --toolchain --dry-run", template.name));
        let planned: Value = serde_json::from_str(&ran.stdout).unwrap();
        let fault =
            if ran.status == 0 { fault_of(&planned, template, recipe) } else { Some(planned["error"].to_string()) };
        if let Some(fault) = fault {
            failures.push(format!("{}: {fault}", template.name));
        }
    }
    assert!(swept > 35 && failures.is_empty(), "of {swept}:\n{}", failures.join("\n"));
}

/// Whether the records hold all the parts of this build.
fn is_recorded(template: &Template, release: &Version) -> bool {
    const LACKING: [&str; 5] = [
        // On the pytorch-lts channel.
        "torch-1.8.2-cu102",
        "torch-1.8.2-cu111",
        // No torchvision 0.12 for CUDA 11.1.
        "torch-1.11-cu111",
        // No pytorch-cuda 11.6.
        "torch-1.13.0-cu116",
        "torch-1.13-cu116",
    ];
    (Version::of("1.5.1")..=Version::of("2.1.0")).contains(release) && !LACKING.contains(&template.name.as_str())
}

fn fault_of(planned: &Value, template: &Template, recipe: &Recipe) -> Option<String> {
    let find = |name: &str| planned["packages"].as_array().unwrap().iter().find(|package| package["name"] == name);
    if let Some(companion) = recipe.companions.iter().find(|companion| find(companion.name()).is_none()) {
        return Some(format!("no {companion}"));
    }
    // The pytorch channel's ffmpeg loads a libopenh264 that conda-forge does not have.
    if find("ffmpeg").is_some_and(|ffmpeg| ffmpeg["source"] == "pytorch") {
        return Some("an ffmpeg that cannot start".into());
    }
    // The channels have no nvcc before CUDA 11, and these records none that goes with pytorch-cuda 11.7.
    if template.cuda.is_some_and(|cuda| cuda.major() < 11 || cuda == CudaVersion::new(11, 7)) {
        let uses_system = planned["notes"].to_string().contains("toolchain-system");
        return (!uses_system).then(|| "no note that the system's nvcc is used".into());
    }
    find("cuda-nvcc").is_none().then(|| "no nvcc".into())
}

#[test]
#[ignore = "needs conda-forge and PyPI"]
fn every_example_locks_with_a_cuda_build() {
    let Some(user) = with_channels("examples") else { return };
    let examples = files::entries(&repository().join("environments")).unwrap();
    assert!(examples.len() >= 7);
    // The team example needs the PyTorch wheel index, so it is locked against a stand-in in `tests/cli`, and run in `team`.
    for example in examples.into_iter().filter(|example| !example.ends_with("team")) {
        let project = user.at(&paths::file_name(&example));
        project.write("cuenv.yaml", crate::support::read(example.join("cuenv.yaml")));
        for locked in project.json("lock", 0)["platforms"].as_object().unwrap().values() {
            let torch = named(&locked["packages"], if locked["route"] == "wheels" { "torch" } else { "pytorch" });
            assert!(!torch.to_string().contains("cpu"), "{torch}");
        }
        project.with("SIM_CUDA", "13020").cuenv("plan").exits(0);
    }
}

#[test]
#[ignore = "needs conda-forge"]
fn cuda_11_takes_its_compiler_from_the_nvidia_channel() {
    let Some(user) = with_channels("compiler") else { return };
    let planned = user.json("create torch-2.0-cu118 --toolchain --dry-run", 0);
    let nvcc = named(&planned["packages"], "cuda-nvcc");
    assert_eq!(
        [
            text(&nvcc["version"]),
            text(&nvcc["source"]),
            &text(&named(&planned["packages"], "gxx_linux-64")["version"])[..3]
        ],
        ["11.8.89", "nvidia/label/cuda-11.8.0", "11."]
    );
    // These records have no nvcc 11.7.
    contains(
        user.json("create torch-1.13-cu117 --toolchain --route wheels --dry-run", 0)["notes"].to_string(),
        &["toolchain-other-minor", "CUDA 11.8"],
    );
}
