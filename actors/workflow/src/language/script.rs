//! A shell command whose values stay data.
//!
//! No value is ever pasted into the command. Each travels in an environment variable, and the
//! command is rewritten to expand that variable, quoted to suit the place where it stands. A slip
//! in following the quoting can therefore garble a value, but cannot run it.

use std::collections::{BTreeMap, VecDeque};

use construct_base::{Result, fault, text};

use super::template::{Part, Scope, Template};

pub(crate) struct Script {
    pub command: String,
    /// With whether the value stands in `$((…))`, where some shells would evaluate it.
    values: Vec<(Template, bool)>,
}

fn variable(index: usize) -> String {
    format!("CONSTRUCT_VALUE_{index}")
}

impl Script {
    pub(super) fn new(template: Template) -> Self {
        if let Some(command) = template.literal() {
            return Self { command: command.to_owned(), values: Vec::new() };
        }
        let (mut tokens, mut values) = (VecDeque::new(), Vec::new());
        for part in template.0 {
            match part {
                Part::Text(text) => tokens.extend(text.chars().map(Token::Char)),
                value => {
                    tokens.push_back(Token::Value(values.len()));
                    values.push((Template(vec![value]), false));
                }
            }
        }
        let mut rewriter =
            Rewriter { tokens, out: String::new(), nesting: Vec::new(), documents: VecDeque::new(), values };
        rewriter.rewrite();
        Self { command: rewriter.out, values: rewriter.values }
    }

    pub fn environment(&self, scope: Scope<'_>, budget: &mut usize) -> Result<BTreeMap<String, String>> {
        let mut environment = BTreeMap::new();
        for (index, (template, in_arithmetic)) in self.values.iter().enumerate() {
            let value = template.render(scope, budget)?;
            if *in_arithmetic && value.trim().parse::<i64>().is_err() {
                return Err(fault!(
                    Invalid,
                    "`{}` stands in $((…)) but is not a whole number",
                    text::shorten(&value, 80)
                ));
            }
            environment.insert(variable(index), value);
        }
        Ok(environment)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Token {
    Char(char),
    Value(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// Inside `(…)` or `$(…)`, where quoting starts afresh.
    Parentheses,
    Backticks,
    /// One for each parenthesis that is open in `$((…))`.
    Arithmetic,
    /// Inside a bare `${…}`, where `#` starts no comment.
    Braces,
    /// Between `case` and `esac` inside parentheses, where a pattern's `)` closes nothing.
    Case,
    Comment,
    Single,
    Double,
    /// The body of a here-document whose delimiter is not quoted.
    Document,
}

/// A here-document that has been announced, and starts on the next line.
struct Document {
    delimiter: String,
    quoted: bool,
    strips_tabs: bool,
}

struct Rewriter {
    tokens: VecDeque<Token>,
    out: String,
    nesting: Vec<Place>,
    documents: VecDeque<Document>,
    values: Vec<(Template, bool)>,
}

impl Rewriter {
    fn rewrite(&mut self) {
        while let Some(token) = self.tokens.pop_front() {
            match token {
                Token::Char(c) => self.character(c),
                Token::Value(index) => self.value(index),
            }
        }
    }

    fn value(&mut self, index: usize) {
        let name = variable(index);
        self.values[index].1 = self.nesting.contains(&Place::Arithmetic);
        self.out.push_str(&match self.nesting.last() {
            Some(Place::Arithmetic) => format!("${{{name}}}"),
            Some(Place::Single) => format!("'\"${name}\"'"),
            // This form is one word both inside and outside double quotes.
            _ => format!("${{{name}+\"${name}\"}}"),
        });
    }

    /// Whether the command is at `keyword`, whose first letter has just been copied.
    fn at_keyword(&self, keyword: &str) -> bool {
        let mut rest = keyword.chars();
        let Some(before) = rest.next().and_then(|first| self.out.strip_suffix(first)) else { return false };
        let mut ahead = self.tokens.iter();
        let spelt = rest.all(|c| ahead.next() == Some(&Token::Char(c)))
            && ahead.next().is_none_or(|next| matches!(next, Token::Char(' ' | '\t' | '\n' | ';' | ')')));
        spelt
            && ["(", ")", ";", "&", "|", "{", "\n", " then", " do", " else"]
                .iter()
                .any(|end| before.trim_end_matches([' ', '\t']).ends_with(end))
    }

    /// Copies the next character if `wanted` accepts it.
    fn copy_if(&mut self, wanted: impl Fn(char) -> bool) -> Option<char> {
        let Some(&Token::Char(c)) = self.tokens.front().filter(|token| matches!(token, Token::Char(c) if wanted(*c)))
        else {
            return None;
        };
        self.tokens.pop_front();
        self.out.push(c);
        Some(c)
    }

    fn character(&mut self, c: char) {
        let place = self.nesting.last().copied();
        let bare = matches!(place, None | Some(Place::Parentheses | Place::Backticks | Place::Braces | Place::Case));
        let starts_word = self.out.chars().next_back().is_none_or(|last| last.is_whitespace() || ";&|(".contains(last));
        // Left alone, either would combine with the expansion that follows.
        if "\\$".contains(c) && place != Some(Place::Single) && matches!(self.tokens.front(), Some(Token::Value(_))) {
            return self.out.extend(['\\', c]);
        }
        self.out.push(c);
        match (c, place) {
            ('\'', Some(Place::Single)) | ('"', Some(Place::Double)) | ('`', Some(Place::Backticks)) => {
                self.nesting.pop();
            }
            ('}', Some(Place::Braces)) => drop(self.nesting.pop()),
            ('\n', Some(Place::Comment)) => {
                self.nesting.pop();
                self.start_documents();
            }
            (_, Some(Place::Single | Place::Comment)) => {}
            ('\\', _) => {
                // After an escaped space, a `#` is still in the same word.
                let escaped = self.copy_if(|_| true);
                self.copy_if(|next| escaped == Some(' ') && next == '#');
            }
            ('`', _) => self.nesting.push(Place::Backticks),
            ('$', _) if self.copy_if(|next| next == '(').is_some() => match self.copy_if(|next| next == '(') {
                Some(_) => self.nesting.extend([Place::Arithmetic; 2]),
                None => self.nesting.push(Place::Parentheses),
            },
            ('(', Some(Place::Arithmetic)) => self.nesting.push(Place::Arithmetic),
            (')', Some(Place::Parentheses | Place::Arithmetic)) => drop(self.nesting.pop()),
            _ if !bare => {}
            ('c', Some(Place::Parentheses | Place::Case)) if self.at_keyword("case") => self.nesting.push(Place::Case),
            ('e', Some(Place::Case)) if self.at_keyword("esac") => drop(self.nesting.pop()),
            ('(', _) => self.nesting.push(Place::Parentheses),
            ('\'', _) => self.nesting.push(Place::Single),
            ('"', _) => self.nesting.push(Place::Double),
            ('$', _) if self.copy_if(|next| next == '{').is_some() => self.nesting.push(Place::Braces),
            ('#', _) if starts_word && place != Some(Place::Braces) => self.nesting.push(Place::Comment),
            ('<', _) if self.copy_if(|next| next == '<').is_some() => self.announce_document(),
            ('\n', _) => self.start_documents(),
            _ => {}
        }
    }

    fn start_documents(&mut self) {
        while let Some(document) = self.documents.pop_front() {
            self.document(&document);
        }
    }

    fn take_line(&mut self) -> Vec<Token> {
        let end = self.tokens.iter().position(|token| *token == Token::Char('\n'));
        self.tokens.drain(..end.map_or(self.tokens.len(), |end| end + 1)).collect()
    }

    /// Reads the delimiter after `<<`. A quoted one would stop the values from expanding, so it is
    /// replaced by a plain one, and the body is escaped instead.
    fn announce_document(&mut self) {
        let strips_tabs = self.copy_if(|next| next == '-').is_some();
        while self.copy_if(|next| next == ' ' || next == '\t').is_some() {}
        let (start, mut delimiter, mut quote) = (self.out.len(), String::new(), None);
        while let Some(c) = self.copy_if(|next| quote.is_some() || !(next.is_whitespace() || ";&|<>()".contains(next)))
        {
            match (c, quote) {
                ('\'' | '"', None) => quote = Some(c),
                (_, Some(open)) if c == open => quote = None,
                ('\\', None) => delimiter.extend(self.copy_if(|_| true)),
                _ => delimiter.push(c),
            }
        }
        let quoted = self.out.len() - start != delimiter.len();
        if quoted {
            self.out.truncate(start);
            self.out.push_str(PLAIN_DELIMITER);
        }
        if quoted || !delimiter.is_empty() {
            self.documents.push_back(Document { delimiter, quoted, strips_tabs });
        }
    }

    fn document(&mut self, Document { delimiter, quoted, strips_tabs }: &Document) {
        let mut body = VecDeque::new();
        while !self.tokens.is_empty() {
            let line = self.take_line();
            let content = line.iter().copied().skip_while(|token| *strips_tabs && *token == Token::Char('\t'));
            if content.filter(|token| *token != Token::Char('\n')).eq(delimiter.chars().map(Token::Char)) {
                break;
            }
            for token in line {
                body.extend((*quoted && matches!(token, Token::Char('\\' | '$' | '`'))).then_some(Token::Char('\\')));
                body.push_back(token);
            }
        }
        let rest = std::mem::replace(&mut self.tokens, body);
        let nesting = std::mem::replace(&mut self.nesting, vec![Place::Document]);
        let announced = std::mem::take(&mut self.documents);
        self.rewrite();
        (self.tokens, self.nesting, self.documents) = (rest, nesting, announced);
        let line_end = if self.out.ends_with('\n') { "" } else { "\n" };
        self.out.extend([line_end, if *quoted { PLAIN_DELIMITER } else { delimiter }, "\n"]);
    }
}

const PLAIN_DELIMITER: &str = "CONSTRUCT_END_OF_DOCUMENT";

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::template::tests::parse;
    use super::*;

    fn run(shell: &str, source: &str, value: &str) -> Result<String> {
        let script = Script::new(parse(source));
        let environment = script.environment(&|_| Some(value.into()), &mut 10_000)?;
        let output =
            std::process::Command::new(shell).args(["-c", &script.command]).envs(environment).output().unwrap();
        assert!(output.status.success(), "{}: {}", script.command, String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout).unwrap())
    }

    /// Commands, and what they print with `@` for the value.
    const PLACES: [(&str, &str); 16] = [
        ("printf %s \"$(case x in x) printf '[%s]' ${v} '${v}';; esac)'${v}'\"", "[@][@]'@'"),
        ("x='a #b'; printf %s ${x%% #*} c\\ #d '${v}'", "ac #d@"),
        ("cat <<E # it's\n${v}\nE", "@\n"),
        ("printf %s ${v}", "@"),
        ("printf %s \"<${v}>\"", "<@>"),
        ("printf %s 'a \"${v}\" $HOME'", "a \"@\" $HOME"),
        ("printf %s \"it's $(printf %s. ${v} '${v}') `printf %s. ${v}`\"", "it's @.@. @."),
        ("printf %s \"$${v}\" \\${v} \\'${v}", "$@\\@'@"),
        ("# it's ${v}\nprintf %s a#${v} # isn't", "a#@"),
        ("(printf %s ${v}); printf %s $(( (1 << 2) )) ${v}", "@4@"),
        ("cat <<EOF\nit's \"${v}\" $(printf %s. ${v})\nEOF\nprintf %s ${v}", "it's \"@\" @.\n@"),
        ("cat <<'THE END' | cat\n$HOME `id` \\ $${v} \\${v}\nTHE END\nprintf %s ${v}", "$HOME `id` \\ $@ \\@\n@"),
        ("cat <<-\\E\n\t${v}\n\tE", "@\n"),
        ("cat <<A; cat <<\"B\"\n${v}\nA\n$x${v}\nB\n", "@\n$x@\n"),
        ("x=${v}; printf %s \"${x}\"", "@"),
        ("printf %s \"${UNSET_HERE:-${v}}\"", "@"),
    ];

    #[test]
    fn arithmetic_takes_only_numbers() {
        assert_eq!(run("sh", "echo $((${v} + 1))", "41\n").unwrap(), "42\n");
        assert!(run("bash", "echo $((${v} + 1))", "a[$(echo 1)]").is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_value_stays_data_wherever_it_stands(value in "(\\$\\(echo x\\)|; echo x|\nEOF\n|[ '\"`\\\\*$aé\n]){0,12}") {
            for (shell, (source, expected)) in ["sh", "bash"].iter().flat_map(|shell| PLACES.map(|place| (shell, place))) {
                prop_assert_eq!(run(shell, source, &value).unwrap(), expected.replace('@', &value), "{}", source);
            }
        }

        #[test]
        fn any_text_can_be_rewritten(source in "(<<|\\$\\(|\\$\\{v\\}|[-'\"`\\\\()#é\n ]){0,200}") {
            let script = Script::new(parse(&source));
            prop_assert_eq!(script.command.find("${v}"), None);
        }
    }
}
