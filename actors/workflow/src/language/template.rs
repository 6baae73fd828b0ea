//! `${…}` in a workflow's text. It is parsed once at load, so a value is never read as a template.

use std::borrow::Cow;

use construct_base::text::is_name_char;
use construct_base::{Result, fault};
use serde_json::Value;

use super::MAX_VALUE;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Reference {
    Input(String),
    RunId,
    Step(usize, Field),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Field {
    Output,
    Status,
    Error,
    Data(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Part {
    Text(String),
    /// With the text as written, which stands in for a step that has not finished.
    Value(Reference, String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Template(pub(super) Vec<Part>);

/// Gives a reference's value, or `None` if its step has not finished.
pub(crate) type Scope<'a> = &'a dyn Fn(&Reference) -> Option<Cow<'a, str>>;

impl Template {
    /// `resolve` is given what stands between the braces. What it does not know stays text, as `${HOME}` must.
    pub(super) fn parse(source: &str, mut resolve: impl FnMut(&str) -> Option<Reference>) -> Self {
        let mut pieces = source.split("${");
        let (mut parts, mut text) = (Vec::new(), pieces.next().unwrap_or_default().to_owned());
        for piece in pieces {
            let path = piece.split_once('}').filter(|(path, _)| path.chars().all(|c| is_name_char(c) || c == '.'));
            match path.and_then(|(path, rest)| Some((resolve(path)?, path, rest))) {
                Some((reference, path, rest)) => {
                    parts.push(Part::Text(std::mem::replace(&mut text, rest.to_owned())));
                    parts.push(Part::Value(reference, format!("${{{path}}}")));
                }
                None => text.extend(["${", piece]),
            }
        }
        parts.push(Part::Text(text));
        parts.retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
        Self(parts)
    }

    /// The text, if it holds no value.
    pub fn literal(&self) -> Option<&str> {
        match self.0.as_slice() {
            [] => Some(""),
            [Part::Text(text)] => Some(text),
            _ => None,
        }
    }

    /// `budget` is the bytes that are left for this and whatever else is rendered with it.
    pub fn render(&self, scope: Scope<'_>, budget: &mut usize) -> Result<String> {
        let mut rendered = String::new();
        for part in &self.0 {
            let text = match part {
                Part::Text(text) => text.into(),
                Part::Value(reference, written) => scope(reference).unwrap_or(written.into()),
            };
            *budget = budget
                .checked_sub(text.len())
                .ok_or_else(|| fault!(TooLarge, "with its values filled in, it is over {MAX_VALUE} bytes"))?;
            rendered.push_str(&text);
        }
        Ok(rendered)
    }
}

/// JSON in which every string is a template.
pub(crate) enum Structure {
    Text(Template),
    List(Vec<Structure>),
    Map(Vec<(String, Structure)>),
    Fixed(Value),
}

impl Structure {
    pub(super) fn parse(value: Value, template: &mut impl FnMut(&str) -> Template) -> Self {
        match value {
            Value::String(text) => Self::Text(template(&text)),
            Value::Array(items) => Self::List(items.into_iter().map(|item| Self::parse(item, template)).collect()),
            Value::Object(map) => {
                Self::Map(map.into_iter().map(|(key, item)| (key, Self::parse(item, template))).collect())
            }
            fixed => Self::Fixed(fixed),
        }
    }

    pub fn render(&self, scope: Scope<'_>, budget: &mut usize) -> Result<Value> {
        match self {
            Self::Text(template) => template.render(scope, budget).map(Value::String),
            Self::List(items) => items.iter().map(|item| item.render(scope, budget)).collect(),
            Self::Map(map) => map.iter().map(|(key, item)| Ok((key, item.render(scope, budget)?))).collect(),
            Self::Fixed(value) => Ok(value.clone()),
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    pub fn parse(source: &str) -> Template {
        Template::parse(source, |path| (path == "v").then_some(Reference::RunId))
    }

    fn render(source: &str, value: &str) -> Result<String> {
        parse(source).render(&|_| Some(value.into()), &mut { MAX_VALUE })
    }

    #[test]
    fn what_is_not_ours_stays_as_written() {
        assert_eq!(render("${HOME} ${A:-${v}} ${ ${v", "1").unwrap(), "${HOME} ${A:-1} ${ ${v");
    }

    #[test]
    fn a_template_cannot_multiply_a_value_without_bound() {
        assert!(render(&"${v}".repeat(3), &"x".repeat(MAX_VALUE / 2)).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_value_is_put_in_once_and_never_read_again(source in "([$a{}é.]|\\$\\{v\\})*", value in "(\\PC|\\$\\{v\\})*") {
            prop_assert_eq!(render(&source, &value).unwrap(), source.replace("${v}", &value));
        }
    }
}
