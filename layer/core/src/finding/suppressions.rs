//! Suppressions: a TOML file of findings that the user accepts.

use super::{Finding, Rule};
use crate::message;
use crate::site::Frame;
use serde::{Deserialize, Serialize};
use std::io::Read;
use std::path::{Path, PathBuf};
use wildmatch::WildMatch;

/// The version of the file's format.
pub const FORMAT_VERSION: u32 = 1;
/// Larger files are refused.
pub const MAX_BYTES: u64 = 4 << 20;

/// The content of a suppressions file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Suppressions {
    version: u32,
    #[serde(alias = "suppression", alias = "suppressions")]
    suppress: Vec<Suppression>,
}

/// One kind of finding to accept. In each pattern `*` is any text and `?` any one character.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Suppression {
    rule: String,
    call: Option<String>,
    function: Option<String>,
    file: Option<String>,
    module: Option<String>,
    reason: Option<String>,
}

/// Why a suppressions file can't be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot use the suppressions in {path}: {cause}")]
pub struct Error {
    path: PathBuf,
    cause: String,
}

impl Default for Suppressions {
    fn default() -> Suppressions {
        Suppressions { version: FORMAT_VERSION, suppress: Vec::new() }
    }
}

impl Suppressions {
    /// Reads the file at `path`.
    pub fn load(path: &Path) -> Result<Suppressions, Error> {
        let mut bytes = Vec::new();
        let read =
            std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        read.map_err(|error| error.to_string())
            .and_then(|_| Suppressions::parse(&bytes))
            .map_err(|cause| Error { path: path.into(), cause })
    }

    /// Reads a file's bytes. The error says what is wrong, and on which line.
    pub fn parse(bytes: &[u8]) -> Result<Suppressions, String> {
        if bytes.len() as u64 > MAX_BYTES {
            return Err(format!("the file is larger than {} MiB", MAX_BYTES >> 20));
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        if malformed {
            return Err("the file is not UTF-8 text".into());
        }
        let file: Suppressions = toml::from_str(&text).map_err(|error| {
            let start = error.span().map_or(0, |span| span.start);
            let line = 1 + text.bytes().take(start).filter(|&byte| byte == b'\n').count();
            format!("line {line}: {}", error.message())
        })?;
        if file.version > FORMAT_VERSION {
            return Err(format!(
                "its version is {}, and this offtrace reads up to {FORMAT_VERSION}",
                file.version
            ));
        }
        Ok(file)
    }

    /// A sentence for each rule named that isn't built in. It may be a plug-in's, so it still applies.
    pub fn unknown_rules(&self) -> Vec<String> {
        let ids = || Rule::ALL.iter().map(|rule| rule.id());
        let unknown = self.suppress.iter().filter(|entry| !ids().any(|id| matches(&entry.rule, id)));
        unknown
            .map(|entry| {
                format!(
                    "no built-in rule is called `{}`{}",
                    entry.rule,
                    message::suggestion(&entry.rule, ids())
                )
            })
            .collect()
    }

    /// The suppressions that accept these findings, each by its rule, call and place.
    pub fn accepting<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Suppressions {
        let mut suppress: Vec<Suppression> = findings.into_iter().map(Suppression::accepting).collect();
        suppress.sort();
        suppress.dedup();
        Suppressions { suppress, ..Suppressions::default() }
    }

    /// The text of the file.
    pub fn to_toml(&self) -> Result<String, toml::ser::Error> {
        toml::to_string(self)
    }

    /// Whether `finding` is accepted.
    pub fn covers(&self, finding: &Finding) -> bool {
        self.suppress.iter().any(|entry| entry.covers(finding))
    }
}

impl Suppression {
    fn accepting(finding: &Finding) -> Suppression {
        let place = finding.place().cloned().unwrap_or_default();
        // A `*` in a C++ name must not stand for any text; and folders differ between machines.
        let exactly = |text: &str| text.replace('*', "?");
        let file = place.file.as_deref().and_then(|path| path.rsplit('/').next()).map(exactly);
        Suppression {
            rule: exactly(&finding.rule),
            call: Some(finding.call.clone()),
            function: place.function.as_deref().map(exactly),
            module: place.module.as_deref().filter(|_| file.is_none()).map(exactly),
            file,
            reason: None,
        }
    }

    fn covers(&self, finding: &Finding) -> bool {
        let anywhere = self.function.is_none() && self.file.is_none() && self.module.is_none();
        matches(&self.rule, &finding.rule)
            && self.call.as_ref().is_none_or(|call| matches(call, &finding.call))
            && (anywhere || finding.stack.iter().any(|frame| self.covers_frame(frame)))
    }

    /// All of the patterns given must fit one frame.
    fn covers_frame(&self, frame: &Frame) -> bool {
        let fits = |pattern: &Option<String>, value: &Option<String>, test: fn(&str, &str) -> bool| {
            pattern.as_ref().is_none_or(|pattern| value.as_ref().is_some_and(|value| test(pattern, value)))
        };
        let path_ends =
            |pattern: &str, path: &str| matches(pattern, path) || matches(&format!("*/{pattern}"), path);
        let function = |pattern: &str, name: &str| {
            matches(pattern, name) || name.split_once('(').is_some_and(|(bare, _)| matches(pattern, bare))
        };
        fits(&self.function, &frame.function, function)
            && fits(&self.file, &frame.file, path_ends)
            && fits(&self.module, &frame.module, matches)
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    WildMatch::new(pattern).matches(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const FILE: &str =
        "version = 1\n[[suppress]]\nrule = \"leak\"\nfunction = \"make_*\"\nfile = \"pool.c\"\n";

    fn finding(rule: &str, function: &str, file: &str) -> Finding {
        let frame = Frame {
            function: Some(function.into()),
            file: Some(file.into()),
            line: Some(1),
            ..Frame::default()
        };
        Finding { rule: rule.into(), stack: vec![frame], ..Finding::default() }
    }

    #[test]
    fn every_pattern_must_fit() {
        let file = Suppressions::parse(FILE.as_bytes()).unwrap();
        assert!(file.covers(&finding("leak", "make_pool", "/src/pool.c")));
        assert!(!file.covers(&finding("hang", "make_pool", "/src/pool.c")));
        assert!(!file.covers(&finding("leak", "main", "/src/pool.c")));
        assert!(!file.covers(&finding("leak", "make_pool", "/src/spool.c")));
    }

    #[test]
    fn windows_line_ends_marks_and_blank_lines_change_nothing() {
        let clean = Suppressions::parse(FILE.as_bytes());
        let windows = format!("\u{feff}\r\n{}", FILE.replace('\n', "\r\n\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert!(clean.is_ok());
        assert_eq!(Suppressions::parse(windows.as_bytes()), clean);
        assert_eq!(Suppressions::parse(&utf16), clean);
    }

    #[test]
    fn mistakes_are_named() {
        let error = Suppressions::parse(FILE.replace("file", "fiel").as_bytes()).unwrap_err();
        assert!(error.starts_with("line 5: unknown field `fiel`"), "{error}");
        assert!(Suppressions::parse(b"version = 2").unwrap_err().contains("its version is 2"));
        assert!(Suppressions::parse(&vec![b' '; MAX_BYTES as usize + 1]).unwrap_err().contains("larger"));
        let misspelt = Suppressions::parse(FILE.replace("leak", "laek").as_bytes()).unwrap();
        assert_eq!(misspelt.unknown_rules(), ["no built-in rule is called `laek`; did you mean leak?"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_written_file_accepts_its_findings(function in "\\PC{1,30}", file in "\\PC{1,30}") {
            let finding = finding("leak", &function, &file);
            let text = Suppressions::accepting([&finding]).to_toml().unwrap();
            prop_assert!(Suppressions::parse(text.as_bytes()).unwrap().covers(&finding));
        }

        #[test]
        fn a_damaged_file_is_read_or_refused_with_a_reason(at in 0..FILE.len(), junk in any::<Vec<u8>>()) {
            let bytes = [&FILE.as_bytes()[..at], &junk, &FILE.as_bytes()[at..]].concat();
            prop_assert!(Suppressions::parse(&bytes).err().is_none_or(|reason| !reason.is_empty()));
        }
    }
}
