//! Old source packages, built with the real setuptools and the real linker.

use crate::{USER, support::sandbox::contains};

#[test]
#[ignore = "needs conda-forge and PyPI"]
fn an_old_editable_shows_its_whole_folder() {
    let project = USER.at("editable");
    project.write(
        "dep/setup.py",
        "from setuptools import *\nsetup(name='dep', packages=find_packages(), install_requires=['six>=1.9.*'])\n",
    );
    // With no `__init__.py`, `find_packages` misses it.
    project.write("dep/mylib/core.py", "X = 'found'\n");
    project.write("cuenv.yaml", "dependencies: [python=3.8, {pip: [-e ./dep]}]\n");
    project.cuenv("sync").exits(0);
    contains(project.cuenv("run -- python -c 'import mylib.core as m; print(m.X)'").exits(0).stdout, &["found"]);
}

#[test]
#[ignore = "needs conda-forge and PyPI"]
fn old_sdists_build_with_the_tools_of_their_day_and_todays_linker() {
    let project = USER.at("sdists");
    project.write(
        "cuenv.yaml",
        "as-of: 2020-08-03\ndependencies: [python=3.7, {pip: [gym==0.21.0, webrtcvad==2.0.10]}]\n",
    );
    project.cuenv("sync").exits(0);
    let imported = project.cuenv("run -- python -c 'import _webrtcvad, gym; print(gym.__version__)'").exits(0);
    contains(imported.stdout, &["0.21.0"]);
}

#[test]
#[ignore = "needs conda-forge and PyPI"]
fn an_old_sdist_gets_a_python_that_can_import_it() {
    let project = USER.at("no-python");
    project.write("cuenv.yaml", "dependencies: [{pip: [gym==0.21.0]}]\n");
    project.cuenv("sync").exits(0);
    let imported = project.cuenv("run -- python -c 'import gym, sys; print(sys.version)'").exits(0);
    assert!(imported.stdout.starts_with("3.11."), "{}", imported.stdout);
}

#[test]
#[ignore = "needs conda-forge and PyPI"]
fn a_script_that_lists_nothing_starts_after_up() {
    let project = USER.at("script");
    project
        .write("main.py", "import numpy as np, yaml\nfrom collections import Mapping\nprint(yaml.dump(np.float(1)))\n");
    project.cuenv("up").exits(0);
    contains(project.cuenv("run -- python main.py").exits(0).stdout, &["1.0"]);
}
