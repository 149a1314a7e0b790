//! Settings: `ferrule.a.b` as an override, or else `FERRULE_A_B` in the environment.

use crate::Result;
use std::collections::HashMap;
use std::fmt::Display;
use std::str::FromStr;

/// The overrides, over the process's environment.
#[derive(Default)]
pub struct Settings {
    overrides: HashMap<String, String>,
}

impl Settings {
    /// Settings in which the given pairs, named like `ferrule.device`, win over the environment.
    pub fn new(overrides: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { overrides: overrides.into_iter().collect() }
    }

    /// A setting without the spaces around it. A blank one counts as absent.
    pub fn text(&self, name: &str) -> Option<String> {
        let values = [self.overrides.get(name).cloned(), std::env::var(variable(name)).ok()];
        values.into_iter().flatten().map(|value| value.trim().to_owned()).find(|value| !value.is_empty())
    }

    /// A setting parsed without regard to letter case. The parser's error says what is expected.
    pub fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let parse = |text: String| {
            let refuse = |why| error!(Argument, "{name} (or {}) is \"{text}\": {why}", variable(name));
            text.to_lowercase().parse().map_err(refuse)
        };
        self.text(name).map(parse).transpose()
    }
}

fn variable(name: &str) -> String {
    name.to_uppercase().replace('.', "_")
}
