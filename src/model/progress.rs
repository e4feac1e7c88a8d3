//! How work tells the user of its progress. `cli` decides what is shown; detail for `-v` goes to `tracing`.

pub trait Reporter: Send + Sync {
    /// What is being done now.
    fn step(&self, text: &str);
    /// A choice that was made for the user, which even `-q` shows.
    fn inform(&self, text: &str);
    fn warn(&self, text: &str);
    /// Hides or shows steps, around work that would repeat the same ones many times.
    fn hide_steps(&self, are_hidden: bool);
    fn transfer(&self, name: &str, total: Option<u64>) -> Box<dyn Transfer>;
}

/// One download; it is over when dropped.
pub trait Transfer: Send + Sync {
    fn reached(&self, bytes: u64);
}

/// Shows nothing.
pub struct Silent;

impl Reporter for Silent {
    fn step(&self, _: &str) {}
    fn inform(&self, _: &str) {}
    fn warn(&self, _: &str) {}
    fn hide_steps(&self, _: bool) {}

    fn transfer(&self, _: &str, _: Option<u64>) -> Box<dyn Transfer> {
        Box::new(Self)
    }
}

impl Transfer for Silent {
    fn reached(&self, _: u64) {}
}
