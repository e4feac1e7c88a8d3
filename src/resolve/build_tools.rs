//! The versions of setuptools and its like that an isolated build gets. An old package may need those of its day.

use crate::model::version::Version;

/// No torch meets this: an isolated build would fetch its own, and link to the wrong one.
const NO_TORCH: &str = "torch==0";

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum BuildTools {
    #[default]
    Today,
    /// The last with `pkg_resources.packaging`, the `test` command and Cython's old defaults.
    Of2023,
    /// The last with `use_2to3`.
    Of2021,
}

impl BuildTools {
    /// In the order to try them. Those of 2021 do not run on Python 3.12.
    pub fn all_for(python: &Version) -> &'static [Self] {
        if python.is_before(&[3, 12]) {
            &[Self::Today, Self::Of2023, Self::Of2021]
        } else {
            &[Self::Today, Self::Of2023]
        }
    }

    pub fn constraints(self) -> Vec<&'static str> {
        match self {
            Self::Today => vec![NO_TORCH],
            Self::Of2023 => vec![NO_TORCH, "setuptools<69", "wheel<0.42", "packaging<24", "cython<3"],
            Self::Of2021 => vec![NO_TORCH, "setuptools<58", "wheel<0.38", "packaging<22", "cython<3"],
        }
    }
}
