//! The bases that `image` takes from disk, and those that it refuses.

use cuenv::util::{files as disk, os};

use crate::{
    support::{containers::*, sandbox::*, write},
    world::World,
};

fn on(base: &str) -> String {
    format!("image {SMALL_PROGRAM} --base {base} -o i.tar")
}

#[test]
fn every_way_of_saving_a_base_gives_the_same_files() {
    let world = World::with_python(&["gamma"]);
    let Some(base) = BaseImage::new(&world) else { return };
    base.save("base", "--config.env KEPT=1");
    world.exec("skopeo", "copy oci:base:1 docker-archive:saved.tar:lab/base:1").exits(0);
    world.exec("skopeo", "copy --dest-compress-format zstd oci:base:1 oci-archive:zstd.tar").exits(0);
    world.exec("gzip", "-k1 saved.tar").exits(0);
    let settings_on = |base: &str| {
        world.cuenv(&on(base)).exits(0);
        world.exec("skopeo", "inspect --config oci-archive:i.tar").exits(0).stdout
    };
    let expected = settings_on("base");
    contains(&expected, &["KEPT=1"]);
    for saved in ["base.tar", "oci-archive:base.tar", "saved.tar", "saved.tar.gz", "zstd.tar"] {
        assert_eq!(settings_on(saved), expected, "{saved}");
        world.exec("skopeo", "copy oci-archive:i.tar dir:verified").exits(0);
    }
}

#[test]
fn a_base_that_cannot_hold_the_environment_is_refused_before_anything_is_written() {
    let world = World::new();
    let Some(base) = BaseImage::new(&world) else { return };
    world.write(
        "cuenv.yaml",
        "dependencies: [python=3.7]\nglibc: '2.28'\nplatforms: [linux-64, linux-aarch64, win-64]\n",
    );
    world.cuenv("lock").exits(0);
    base.save("base", "");
    base.save("arm", "--architecture arm64");
    let libc = std::fs::read(base.file(&base.libc)).unwrap();
    let banner = regex::bytes::Regex::new(r"release version 2\.[0-9]{2}").unwrap();
    for version in ["2.27", "2.28"] {
        write(base.file(&base.libc), banner.replace(&libc, format!("release version {version}").as_bytes()));
        base.save(&format!("glibc-{version}"), "");
    }
    disk::remove(&base.file(&base.libc)).unwrap();
    base.save("musl", "");
    world.exec("tar", &format!("-cf rootfs.tar -C {} .", base.root.display())).exits(0);

    world.server.requests();
    for (given, code, said) in [
        ("arm.tar", "unsuitable-base", "is for linux/arm64, and the environment for linux/amd64"),
        ("base.tar --platform linux-aarch64", "invalid-argument", "not a program for linux-aarch64"),
        ("base.tar --platform win-64", "invalid-argument", "an image is for Linux"),
        ("glibc-2.27.tar", "unsuitable-base", "has glibc 2.27, and the lock needs 2.28"),
        ("glibc-2.28.tar", "unsuitable-base", "and the cuenv that goes into the image needs 2.3"),
        ("musl.tar", "unsuitable-base", "has no glibc"),
        ("rootfs.tar", "invalid-base", "neither an OCI archive"),
        ("cuenv.yaml", "invalid-base", "neither an OCI archive"),
        ("absent.tar", "unreadable-file", "absent.tar"),
        ("'Not/A Name'", "invalid-argument", "not an image's name"),
    ] {
        contains(world.refused(&on(given), 2, code), &[said]);
    }
    let closed = world.with("CUENV_EXTRA_HOSTS", "localhost").with_fault("FAULT_OFFLINE", 1);
    contains(closed.refused("image -o i.tar", 1, "source-disallowed"), &["the default base", "debian:bookworm"]);
    assert!(world.server.requests().is_empty() && !world.directory.join("i.tar").exists());
}

#[test]
fn an_image_for_another_processor_has_bytecode_and_says_that_it_has_no_cuenv() {
    let world = World::new();
    let Some(base) = BaseImage::new(&world) else { return };
    base.save("arm", "--architecture arm64");
    world.write("cuenv.yaml", "dependencies: [python=3.7, {pip: [gamma]}]\nplatforms: [linux-aarch64]\n");
    world.cuenv("lock").exits(0);
    contains(world.cuenv("image --base arm.tar -o i.tar").exits(0).stderr, &["--cuenv FILE"]);
    let container = Container::unpack(&world, "i.tar");
    let prefix = container.variable("CUENV_PREFIX").unwrap();
    assert_eq!(prefix, "/opt/cuenv/envs/image@linux-aarch64/1");
    assert!(
        container
            .root
            .join(&prefix[1..])
            .join("lib/python3.7/site-packages/gamma/__pycache__/cli.cpython-37.pyc")
            .exists()
    );
    assert!(!os::is_executable(&container.root.join("opt/cuenv/bin/cuenv")));
}

#[test]
fn a_damaged_base_never_gives_another_image() {
    let world = World::lab();
    let Some(base) = BaseImage::new(&world) else { return };
    base.save("base", "");
    world.exec("skopeo", "copy oci:base:1 docker-archive:saved.tar").exits(0);
    world.write("cuenv.yaml", crate::lab::spec("p0"));
    world.cuenv("lock").exits(0);
    let mut random = fastrand::Rng::with_seed(19);
    for name in ["base.tar", "saved.tar"] {
        let digest = world.json(&on(name), 0)["digest"].take();
        let clean = std::fs::read(world.directory.join(name)).unwrap();
        let mut refused = 0;
        for round in 0..18 {
            let mut bytes = clean.clone();
            match round % 3 {
                0 => bytes.truncate(random.usize(..bytes.len())),
                1 => bytes[random.usize(..clean.len())] ^= random.u8(1..),
                // The documents are at the end.
                _ => bytes[clean.len() - random.usize(1..8000)] ^= random.u8(1..),
            }
            world.write("damaged.tar", bytes);
            let ran = world.cuenv(&format!("--json {}", on("damaged.tar")));
            let answer: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
            assert!(answer["digest"] == digest || answer["error"]["hint"].is_string(), "{ran:?}");
            refused += usize::from(ran.status != 0);
        }
        assert!(refused >= 12, "{refused}");
    }
}
