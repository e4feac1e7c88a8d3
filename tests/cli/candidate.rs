//! What the engine can do that no command shows by itself.

use cuenv::{
    discover::{input_files, manifest_text::List},
    env::install::fill,
    ops::change::{candidate::Candidate, held::Held, planning, request::ChangeOptions},
    prefix::layout::Destination,
    util::files,
};

use crate::{support::sandbox::contains, world::World};

fn stage_with_alpha<'a>(held: &'a Held) -> Candidate<'a> {
    let mut request = held.request(ChangeOptions { skip_checks: true, ..ChangeOptions::default() }).unwrap();
    request.manifest.add(List::Conda, "alpha").unwrap();
    Candidate::stage(held, planning::plan(held, request).unwrap()).unwrap()
}

#[test]
fn a_candidate_runs_commands_and_changes_nothing_until_it_is_committed() {
    let world = World::new();
    world.write("cuenv.yaml", "dependencies:\n  - python=3.7\n");
    world.cuenv("sync --no-check").exits(0);
    let project_files = || [world.read("cuenv.yaml"), world.read("cuenv.lock")];
    let before = project_files();
    let next_prefix = world.prefix(".").with_file_name("2");
    let session = world.session();
    let held = Held::open(&session, session.environment(None).unwrap()).unwrap();

    let candidate = stage_with_alpha(&held);
    let ran = candidate.command("python").unwrap().args(["-c", "import alpha; print(alpha.__file__)"]).output();
    contains(String::from_utf8(ran.unwrap().stdout).unwrap(), &[next_prefix.to_str().unwrap()]);
    world.cuenv("run -- python -c 'import alpha'").exits(1);
    drop(candidate);
    assert!(!next_prefix.exists());
    assert_eq!(project_files(), before);

    let candidate = stage_with_alpha(&held);
    let checked = candidate.check().unwrap();
    assert!(candidate.commit(checked).unwrap().has_switched());
    world.cuenv("run -- python -c 'import alpha'").exits(0);
    contains(world.read("cuenv.yaml"), &["alpha"]);
}

#[test]
fn a_prefix_built_in_one_folder_works_at_the_path_it_was_built_for() {
    let world = World::new();
    world.cuenv("create t --template torch112 --pip gamma --no-check").exits(0);
    let session = world.session();
    let mut generation = session.current_generation(Some("t")).unwrap();
    let inputs = input_files::read(generation.manifest(session.catalog()).unwrap()).unwrap();
    let lock = generation.lock().unwrap();
    let folder = world.path("staging-folder");
    let final_path = world.path("final");
    std::fs::create_dir(&folder).unwrap();

    let installation = session.installation(&inputs, &lock).unwrap();
    let destination = Destination { folder: &folder, final_path: &final_path };
    fill::ready_made(&installation, destination, &mut generation.record).unwrap();
    assert!(!final_path.exists());
    std::fs::rename(&folder, &final_path).unwrap();

    let staging_name = regex::bytes::Regex::new("staging-folder").unwrap();
    for file in files::files_under(&final_path).unwrap() {
        let contents = match file.read_link() {
            Ok(target) => target.into_os_string().into_encoded_bytes(),
            Err(_) => std::fs::read(&file).unwrap(),
        };
        assert!(!staging_name.is_match(&contents), "{}", file.display());
    }
    assert_eq!(world.exec(final_path.join("bin/gamma"), "").exits(0).stdout.trim(), final_path.to_str().unwrap());
    world.exec(final_path.join("bin/python"), "-c 'import ssl, torch'").exits(0);
    world.exec(final_path.join("bin/pip"), "--version").exits(0);
}
