//! A run's inputs, checked against those that its workflow declares.

use std::collections::BTreeMap;

use construct_base::text;
use serde::Deserialize;
use serde_json::Value;

use super::{Position, Problem};

const MAX_INPUTS: usize = 1000;

/// As text, which is all that a template needs.
pub(crate) type Inputs = BTreeMap<String, String>;

#[derive(Deserialize, Default, Clone, Copy)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    #[default]
    String,
    Number,
    Boolean,
    List,
}

pub(crate) struct Input {
    pub name: String,
    pub kind: Kind,
    pub required: bool,
    pub default: Option<String>,
}

pub(super) fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Kind {
    /// Takes the value itself, or its spelling on a command line.
    pub(super) fn check(self, name: &str, value: &Value) -> Result<String, String> {
        let text = as_text(value);
        let word = text.trim();
        let (checked, wanted) = match self {
            Self::String => return Ok(text),
            Self::Number => (word.parse().is_ok_and(f64::is_finite).then(|| word.to_owned()), "a number"),
            Self::Boolean => (word.to_lowercase().parse::<bool>().ok().map(|flag| flag.to_string()), "true or false"),
            Self::List => {
                let list = serde_json::from_str::<Value>(word).ok().filter(Value::is_array);
                (list.map(|list| list.to_string()), r#"a list, such as ["a", "b"]"#)
            }
        };
        checked.ok_or_else(|| format!("input `{name}` must be {wanted}, not `{}`", text::shorten(word, 80)))
    }
}

/// Inputs that are not declared pass through, unless one is a slip for an input that was left out.
pub(crate) fn bind(declared: &[Input], given: &BTreeMap<String, Value>) -> Result<Inputs, Vec<Problem>> {
    if declared.len().max(given.len()) > MAX_INPUTS {
        return Err(vec![Problem::error(Position::default(), None, format!("a run has at most {MAX_INPUTS} inputs"))]);
    }
    let present = || given.iter().filter(|(_, value)| !value.is_null());
    let mut inputs: Inputs = present().map(|(name, value)| (name.clone(), as_text(value))).collect();
    let mut problems = Vec::new();
    for Input { name, kind, required, default } in declared {
        let is_declared = |given: &String| declared.iter().any(|input| input.name == *given);
        let slip =
            || given.keys().find(|given| name.len() > 2 && text::is_slip_for(given, name) && !is_declared(given));
        let value = match (given.get(name).filter(|value| !value.is_null()), default) {
            (Some(value), _) => kind.check(name, value),
            (None, _) if let Some(slip) = slip() => Err(format!("there is no input `{slip}`; did you mean `{name}`?")),
            (None, Some(default)) => Ok(default.clone()),
            (None, None) if *required => Err(format!("input `{name}` is required; pass -i {name}=VALUE")),
            (None, None) => continue,
        };
        match value {
            Ok(value) => drop(inputs.insert(name.clone(), value)),
            Err(message) => problems.push(Problem::error(Position::default(), None, message)),
        }
    }
    if problems.is_empty() { Ok(inputs) } else { Err(problems) }
}
