//! What is wrong with a workflow, and where.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Line and column, from 1. Zero where there is none.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Position(pub u64, pub u64);

impl Position {
    pub fn of<T>(value: &serde_saphyr::Spanned<T>) -> Self {
        value.referenced.into()
    }
}

impl From<serde_saphyr::Location> for Position {
    fn from(location: serde_saphyr::Location) -> Self {
        Self(location.line(), location.column())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    pub message: String,
    pub severity: Severity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<u64>,
}

impl Problem {
    pub(crate) fn error(Position(line, column): Position, step: Option<&str>, message: impl ToString) -> Self {
        let (line, column) = ((line > 0).then_some(line), (line > 0).then_some(column));
        Self { message: message.to_string(), severity: Severity::Error, step_id: step.map(str::to_owned), line, column }
    }

    pub(crate) fn warning(at: Position, step: Option<&str>, message: impl ToString) -> Self {
        Self { severity: Severity::Warning, ..Self::error(at, step, message) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let (Some(line), Some(column)) = (self.line, self.column) {
            write!(f, "line {line}, column {column}: ")?;
        }
        if let Some(step) = &self.step_id {
            write!(f, "step `{step}`: ")?;
        }
        f.write_str(&self.message)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Validation {
    pub valid: bool,
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
    pub execution_order: Vec<String>,
}

impl Validation {
    pub(crate) fn of(mut problems: Vec<Problem>) -> Self {
        problems.sort_by_key(|problem| (problem.line, problem.column));
        problems.dedup_by(|a, b| (a.line, &a.message) == (b.line, &b.message));
        let (errors, warnings): (Vec<_>, _) = problems.into_iter().partition(|found| found.severity == Severity::Error);
        Self { valid: errors.is_empty(), errors, warnings, execution_order: Vec::new() }
    }

    /// The errors, one a line.
    pub fn summary(&self) -> String {
        self.errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
    }
}
