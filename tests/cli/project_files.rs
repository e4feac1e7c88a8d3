//! An edit changes a project's text and nothing else about its files, and a failed one changes nothing.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use cuenv::util::os;

use crate::{
    lab::{installed, spec},
    support::{sandbox::*, skip},
    world::World,
};

#[test]
fn an_edit_keeps_the_owner_the_mode_and_every_other_byte() {
    let world = World::lab();
    // The comment is Chinese in GBK, which is not valid UTF-8.
    let saved =
        [&b"# \xd5\xe2\xca\xc7\xd6\xd0\xce\xc4\xd7\xa2\xca\xcd\r\n"[..], spec("p0").replace('\n', "\r\n").as_bytes()]
            .concat();
    let file = world.write("cuenv.yaml", &saved);
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    if os::is_root() {
        for path in [&file, &world.directory] {
            std::os::unix::fs::chown(path, Some(4321), Some(4321)).unwrap();
        }
    }
    let owner = file.metadata().unwrap().uid();
    world.cuenv("add p1 --no-check").exits(0);
    world.with_fault("FAULT_BUSY", file.display()).cuenv("add p2 --no-check").exits(0);
    assert_eq!(std::fs::read(&file).unwrap(), [&saved[..], b"  - p1\r\n  - p2\r\n"].concat());
    world.with_fault("FAULT_BUSY", file.display()).cuenv("drop p1 p2 --no-check").exits(0);
    assert_eq!(std::fs::read(&file).unwrap(), saved);

    assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o640);
    for name in ["cuenv.yaml", "cuenv.lock"] {
        assert_eq!(world.directory.join(name).metadata().unwrap().uid(), owner);
    }
}

#[test]
fn a_lock_that_is_mounted_read_only_fails_the_change_and_blocks_nothing() {
    let world = World::lab();
    if world.exec("unshare", "--mount true").status != 0 {
        return skip("this user cannot mount");
    }
    world.write("cuenv.yaml", spec("p0"));
    world.cuenv("sync --no-check").exits(0);
    let mut mounted = world.sandbox.clone();
    let mount = "mount --bind -o ro cuenv.lock cuenv.lock && exec \"$@\"";
    mounted.program.splice(..0, ["unshare", "--mount", "sh", "-c", mount, "sh"].map(String::from));
    contains(mounted.cuenv("add p1 --no-check").exits(1).stderr, &["cuenv.lock", "Read-only"]);
    assert_eq!([world.read("cuenv.yaml"), installed(&world, "work")], [spec("p0"), "p0".into()]);
    assert_eq!(mounted.json("sync", 0)["switched"], false);
}
