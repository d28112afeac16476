//! Reads OpenCL C source to tell how a kernel uses a pointer parameter.
//!
//! Many correct kernels leave `const` off the pointers that they only read, so qualifiers alone
//! would raise false alarms. This is no compiler: whatever it can't follow is [`Uses::UNKNOWN`].

use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::{BitOr, Range};

/// How many helper functions and local copies a pointer is followed through.
const MAX_DEPTH: u32 = 4;

/// What the text does with a pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Uses {
    /// It reads through it.
    pub reads: bool,
    /// It writes through it.
    pub writes: bool,
    /// It changes memory through it with atomic functions.
    pub atomics: bool,
    /// It does something with it that we can't follow.
    pub unknown: bool,
    /// It uses other elements than the one at `get_global_id(0)`.
    pub scatters: bool,
    /// The first statement that touches the memory needs what was there before.
    pub reads_first: bool,
}

impl Uses {
    const NONE: Uses = Uses {
        reads: false,
        writes: false,
        atomics: false,
        unknown: false,
        scatters: false,
        reads_first: false,
    };
    const READS: Uses = Uses { reads: true, reads_first: true, ..Uses::NONE };
    const WRITES: Uses = Uses { writes: true, ..Uses::NONE };
    const ATOMICS: Uses = Uses { atomics: true, reads_first: true, ..Uses::NONE };
    /// Anything may happen.
    pub const UNKNOWN: Uses = Uses { unknown: true, scatters: true, ..Uses::NONE };

    /// The same for a pointer to `const`, where what can't be followed can only be a read.
    pub fn only_reading(self) -> Uses {
        Uses { reads: self.reads || self.unknown, scatters: self.scatters || self.unknown, ..Uses::NONE }
    }
}

impl BitOr for Uses {
    type Output = Uses;

    fn bitor(self, other: Uses) -> Uses {
        Uses {
            reads: self.reads || other.reads,
            writes: self.writes || other.writes,
            atomics: self.atomics || other.atomics,
            unknown: self.unknown || other.unknown,
            scatters: self.scatters || other.scatters,
            reads_first: self.reads_first || other.reads_first,
        }
    }
}

/// A function's definition, as ranges of tokens.
struct Function {
    parameters: Range<usize>,
    body: Range<usize>,
}

/// A program's source, as tokens.
pub struct Source<'a> {
    tokens: Vec<&'a str>,
    /// For a bracket, the position of its partner; for any other token, its own.
    partners: Vec<usize>,
    /// `None` for a name with several definitions, of which the preprocessor picks one.
    functions: FxHashMap<&'a str, Option<Function>>,
    /// The words of every `#define`, but for its own parameters.
    macro_words: FxHashSet<&'a str>,
    /// Whether there may be macros that we can't see.
    includes: bool,
}

impl<'a> Source<'a> {
    /// Splits `text` into tokens, and finds its functions.
    pub fn new(text: &'a str) -> Source<'a> {
        let (mut tokens, mut macro_words, mut includes) = (Vec::new(), FxHashSet::default(), false);
        let mut all = split(text);
        while let Some(token) = all.next() {
            if token == "#" {
                let line: Vec<&str> = all.by_ref().take_while(|&token| token != "\n").collect();
                match line[..] {
                    ["include", ..] => includes = true,
                    // Only a bracket that touches the name opens a list of parameters.
                    ["define", name, open @ "(", ref rest @ ..]
                        if name.as_bytes().as_ptr_range().end == open.as_ptr() =>
                    {
                        let (parameters, body) =
                            rest.split_at(rest.iter().position(|&token| token == ")").unwrap_or(0));
                        macro_words
                            .extend(body.iter().filter(|word| !parameters.contains(word)).chain([&name]));
                    }
                    ["define", ref rest @ ..] => macro_words.extend(rest),
                    _ => {}
                }
            } else if token != "\n" {
                tokens.push(token);
            }
        }
        let partners = pair_brackets(&tokens);
        let mut source = Source { tokens, partners, functions: FxHashMap::default(), macro_words, includes };
        source.find_functions();
        source
    }

    /// What `function` does with its parameter `name`.
    pub fn uses(&self, function: &str, name: &str) -> Uses {
        match self.functions.get(function) {
            Some(Some(function)) if self.tokens[function.parameters.clone()].contains(&name) => {
                self.uses_in(&function.body, name, 0) | Uses { unknown: self.includes, ..Uses::NONE }
            }
            _ => Uses::UNKNOWN,
        }
    }

    fn find_functions(&mut self) {
        let mut at = 1;
        while at < self.tokens.len() {
            let close = self.partners[at].max(at);
            if self.tokens[at] == "(" && self.token(close + 1) == "{" {
                let function = Function {
                    parameters: at + 1..close.max(at + 1),
                    body: close + 1..self.partners[close + 1],
                };
                self.functions
                    .entry(self.tokens[at - 1])
                    .and_modify(|known| *known = None)
                    .or_insert(Some(function));
            }
            at = close + 1;
        }
    }

    fn token(&self, at: usize) -> &'a str {
        self.tokens.get(at).copied().unwrap_or_default()
    }

    fn before(&self, at: usize) -> &'a str {
        self.token(at.wrapping_sub(1))
    }

    fn uses_in(&self, body: &Range<usize>, name: &str, depth: u32) -> Uses {
        // A body that never closes has braces that depend on the preprocessor.
        if depth > MAX_DEPTH || body.is_empty() {
            return Uses::UNKNOWN;
        }
        let mentions =
            body.clone().filter(|&at| self.tokens[at] == name && !matches!(self.before(at), "." | "->"));
        let hidden = Uses { unknown: self.macro_words.contains(name), ..Uses::NONE };
        let (mut all, mut first_ends) = (hidden, body.end);
        for at in mentions {
            let mut uses = self.use_of_pointer(body, at..at + 1, depth);
            if uses != Uses::NONE && first_ends == body.end {
                first_ends = (at..body.end).find(|&end| self.tokens[end] == ";").unwrap_or(at);
            }
            uses.reads_first = at <= first_ends && uses.reads_first;
            uses.scatters =
                self.token(at + 1) != "[" || self.before(at) == "&" || !self.is_global_id(body, at + 1);
            all = all | uses;
        }
        all
    }

    /// Whether the subscript that opens at `open` is `get_global_id(0)`, or a variable that always is.
    fn is_global_id(&self, body: &Range<usize>, open: usize) -> bool {
        const CALL: [&str; 4] = ["get_global_id", "(", "0", ")"];
        match self.tokens.get(open + 1..self.partners[open]).unwrap_or_default() {
            &[variable] if !self.macro_words.contains(variable) => {
                let is_change = |&at: &usize| {
                    let (before, after) = (self.before(at), self.token(at + 1));
                    self.tokens[at] == variable
                        && (after == "=" || is_update(after) || matches!(before, "++" | "--" | "&"))
                };
                let changes: Vec<usize> = body.clone().filter(is_change).take(2).collect();
                matches!(changes[..], [at] if self.token(at + 1) == "="
                    && self.tokens[at + 2..].starts_with(&CALL)
                    && matches!(self.token(at + 6), ";" | ","))
            }
            subscript => subscript == CALL,
        }
    }

    /// The use of the pointer expression at `span`.
    fn use_of_pointer(&self, body: &Range<usize>, span: Range<usize>, depth: u32) -> Uses {
        let (before, after) = (self.before(span.start), self.token(span.end));
        if before == "*" && !self.is_unary(span.start - 1) {
            // A declaration: `global int *copy`.
            return if matches!(after, "=" | ";" | ",") {
                Uses::NONE
            } else {
                self.use_of_element(body, span, depth)
            };
        }
        if matches!(after, "[" | "->") {
            return self.use_of_element(body, span, depth);
        }
        if before == "*" {
            let end = span.end + usize::from(matches!(after, "++" | "--"));
            return self.use_of_element(body, span.start - 1..end, depth);
        }
        if matches!(after, "=" | "+=" | "-=" | "==" | "!=" | "&&" | "?")
            || matches!(before, "!" | "==" | "!=")
        {
            return Uses::NONE;
        }
        // The pointer, with any offset, goes somewhere as a value.
        let mut end = span.end;
        while end < body.end && !matches!(self.tokens[end], "," | ";" | ")" | "]" | "}") {
            end = self.partners[end].max(end) + 1;
        }
        let mut start = span.start;
        if before == ")" && self.before(start - 1) == "*" {
            start = self.partners[start - 1];
        }
        match (self.before(start), self.enclosing_call(start)) {
            ("=", _) if self.declares_pointer(start.wrapping_sub(2)) => {
                self.uses_in(&(end..body.end), self.token(start - 2), depth + 1)
            }
            ("(" | ",", Some((callee, position))) => self.use_as_argument(callee, position, depth),
            ("(", None) if self.token(end) == ")" => self.use_of_pointer(body, start - 1..end + 1, depth),
            _ => Uses::UNKNOWN,
        }
    }

    /// The use of the memory that `span` names, with the subscripts and members that follow it.
    fn use_of_element(&self, body: &Range<usize>, span: Range<usize>, depth: u32) -> Uses {
        let mut end = span.end;
        let mut has_member = false;
        loop {
            match self.token(end) {
                "[" => end = self.partners[end] + 1,
                "." | "->" => (end, has_member) = (end + 2, true),
                _ => break,
            }
        }
        let (before, after) = (self.before(span.start), self.token(end));
        let call = self.enclosing_call(span.start);
        let is_whole_argument = matches!(before, "(" | ",") && matches!(after, ")" | ",");
        if before == "&" && self.is_unary(span.start - 1) {
            self.use_of_pointer(body, span.start - 1..end, depth)
        } else if after == "=" {
            Uses::WRITES
        } else if is_update(after) || matches!(before, "++" | "--") {
            Uses::READS | Uses::WRITES
        } else if is_whole_argument && call.is_some_and(|(callee, _)| self.macro_words.contains(callee)) {
            Uses::UNKNOWN
        } else if is_whole_argument && call.is_some_and(|(callee, _)| callee == "sizeof") {
            Uses::NONE
        } else if (before, after) == ("(", ")") && call.is_none() {
            self.use_of_element(body, span.start - 1..end + 1, depth)
        } else {
            // A member may be an array, which is passed on as a pointer.
            Uses { unknown: has_member && is_whole_argument, ..Uses::READS }
        }
    }

    fn use_as_argument(&self, callee: &str, position: usize, depth: u32) -> Uses {
        if let Some(function) = self.functions.get(callee) {
            let Some(function) = function else { return Uses::UNKNOWN };
            let mut parameters = self.tokens[function.parameters.clone()].split(|&token| token == ",");
            let name = parameters.nth(position).and_then(|words| words.iter().rfind(|word| is_word(word)));
            return name.map_or(Uses::UNKNOWN, |name| self.uses_in(&function.body, name, depth + 1));
        }
        match callee {
            "if" | "while" | "sizeof" | "prefetch" => Uses::NONE,
            _ if callee.starts_with("vload") || callee.starts_with("atomic_load") => Uses::READS,
            _ if callee.starts_with("vstore") || callee == "atomic_init" => Uses::WRITES,
            _ if callee.starts_with("atom_") || callee.starts_with("atomic_") => Uses::ATOMICS,
            _ if callee.starts_with("async_work_group") && position == 0 => Uses::WRITES,
            _ if callee.starts_with("async_work_group") => Uses::READS,
            _ => Uses::UNKNOWN,
        }
    }

    /// The function or macro whose argument holds the token at `at`, and that argument's position.
    fn enclosing_call(&self, mut at: usize) -> Option<(&'a str, usize)> {
        let mut position = 0;
        loop {
            at = at.checked_sub(1)?;
            match self.tokens[at] {
                "(" => {
                    return Some((self.before(at), position))
                        .filter(|&(callee, _)| is_operand(callee) && is_word(callee));
                }
                ";" | "{" | "}" | "[" => return None,
                "," => position += 1,
                _ => at = self.partners[at].min(at),
            }
        }
    }

    /// Whether the name at `at` is being declared as a pointer.
    fn declares_pointer(&self, at: usize) -> bool {
        let qualifiers = self.tokens[..at.min(self.tokens.len())].iter().rev();
        let count = qualifiers.take_while(|&&word| matches!(word, "const" | "restrict")).count();
        self.before(at - count) == "*" && !self.is_unary(at - count - 1)
    }

    /// Whether the `*` or `&` at `at` has no operand on its left.
    fn is_unary(&self, at: usize) -> bool {
        match self.before(at) {
            // The end of a condition or of a cast to a pointer.
            ")" => {
                matches!(self.before(self.partners[at - 1]), "if" | "while" | "for")
                    || self.before(at - 1) == "*"
            }
            before => !is_operand(before),
        }
    }
}

fn is_word(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphanumeric() || c == '_')
}

fn is_operand(token: &str) -> bool {
    token == "]" || (is_word(token) && !matches!(token, "return" | "else" | "do"))
}

fn is_update(token: &str) -> bool {
    matches!(token, "++" | "--" | "+=" | "-=" | "*=" | "/=" | "%=" | "&=" | "|=" | "^=" | "<<=" | ">>=")
}

/// The tokens and line ends of `text`, without comments.
fn split(mut text: &str) -> impl Iterator<Item = &str> {
    const OPERATORS: [&str; 19] = [
        "<<=", ">>=", "++", "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "==", "!=", "<=", ">=",
        "&&", "||", "->",
    ];
    std::iter::from_fn(move || {
        loop {
            text = text.trim_start_matches(|c: char| c.is_whitespace() && c != '\n');
            let first = text.chars().next()?;
            let (length, kept) = match first {
                '/' if text.starts_with("//") => (text.find('\n').unwrap_or(text.len()), false),
                '/' if text.starts_with("/*") => {
                    (text[2..].find("*/").map_or(text.len(), |end| end + 4), false)
                }
                '\\' => (text.find('\n').map_or(text.len(), |end| end + 1), false),
                '"' | '\'' => (quoted_length(text, first), true),
                _ if is_word(text) => {
                    (text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()), true)
                }
                _ => (
                    OPERATORS.iter().find(|&op| text.starts_with(op)).map_or(first.len_utf8(), |op| op.len()),
                    true,
                ),
            };
            let token;
            (token, text) = text.split_at(length);
            if kept {
                return Some(token);
            }
        }
    })
}

fn quoted_length(text: &str, quote: char) -> usize {
    let mut escaped = true;
    for (at, c) in text.char_indices() {
        if !escaped && (c == quote || c == '\n') {
            return at + usize::from(c == quote);
        }
        escaped = !escaped && c == '\\';
    }
    text.len()
}

fn pair_brackets(tokens: &[&str]) -> Vec<usize> {
    let mut partners: Vec<usize> = (0..tokens.len()).collect();
    let mut open = Vec::new();
    for (at, &token) in tokens.iter().enumerate() {
        if matches!(token, "(" | "[" | "{") {
            open.push(at);
        } else if matches!(token, ")" | "]" | "}")
            && let Some(start) = open.pop()
        {
            partners.swap(start, at);
        }
    }
    partners
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a kernel with `body` does with `a`, as letters.
    fn uses(prefix: &str, body: &str) -> String {
        let text = format!("{prefix}\nkernel void k(global int *a, global int *b) {{ {body} }}");
        let Uses { reads, writes, atomics, unknown, .. } = Source::new(&text).uses("k", "a");
        let letters = [(reads, 'r'), (writes, 'w'), (atomics, 'a'), (unknown, '?')];
        letters.into_iter().filter_map(|(seen, letter)| seen.then_some(letter)).collect()
    }

    #[test]
    fn reads_are_told_from_writes() {
        for (body, expected) in [
            ("", ""),
            ("b[i] = a[i];", "r"),
            ("b[a[i]] = 2 * a[i] & a[0];", "r"),
            ("if (a[0] == 1) b[0] = max(a[1], 2);", "r"),
            ("b[0] = *a + *(a + 1);", "r"),
            ("b[0] = (float)a[0]; // a[0] = 1;", "r"),
            ("a[b[i]] = 1;", "w"),
            ("if (a) *a = 1;", "w"),
            ("*(a + i) = 1;", "w"),
            ("a += 4; *a++ = 1;", "w"),
            ("a[i].x = 1; a->y[2] = 3;", "w"),
            ("((global char *)a)[3] = 1;", "w"),
            ("a[i] += 1;", "rw"),
            ("(*a)++;", "rw"),
            ("--a[0];", "rw"),
            ("vstore4(v, 0, a + 4);", "w"),
            ("v = vload4(0, &a[4]);", "r"),
            ("atomic_inc(&a[0]); atomic_add(a, 2);", "a"),
            ("global int *row = a + 4 * y; b[0] = row[x];", "r"),
            ("global int *const row = &a[y]; row[x] = 1;", "w"),
            ("s.a = sizeof(a[0]); printf(\"a[0] = \\\"\");", ""),
            ("*b = a;", "?"),
            ("p = c ? a : b;", "?"),
            ("elsewhere(a);", "?"),
        ] {
            assert_eq!(uses("", body), expected, "{body}");
        }
    }

    #[test]
    fn helpers_are_followed_and_macros_are_not() {
        let helpers = "int get(int i, global int *p) { return p[i]; } void put(global int *p) { *p = 1; }";
        assert_eq!(uses(helpers, "b[0] = get(1, a);"), "r");
        assert_eq!(uses(helpers, "put(a + get(1, b));"), "w");
        assert_eq!(uses("void f(global int *p) { f(p); }", "f(a);"), "?");
        assert_eq!(uses("#define SET(x) \\\n x = 1", "SET(a[0]);"), "?");
        assert_eq!(uses("#define MAX(a, b) (a > b ? a : b)", "b[0] = MAX(a[0] + 1, 2);"), "r");
        assert_eq!(uses("#define CLEAR a[0] = 0", "CLEAR;"), "?");
        assert_eq!(uses("#include \"more.h\"", "b[0] = a[0];"), "r?");
        assert_eq!(uses("kernel void k(global int *a) {}", "b[0] = a[0];"), "?");
    }

    #[test]
    fn only_the_plain_global_id_keeps_a_work_item_to_its_own_element() {
        let scatters = |body| Source::new(&format!("void k(int *a) {{ {body} }}")).uses("k", "a").scatters;
        assert!(!scatters("a[get_global_id(0)] += 1;"));
        assert!(!scatters("size_t i = get_global_id(0); if (i < n) a[i] = 2 * a[i];"));
        assert!(scatters("size_t i = get_global_id(0); a[i] = a[i + 1];"));
        assert!(scatters("size_t i = get_global_id(0) * 2; a[i] = 0;"));
        assert!(scatters("for (int i = get_global_id(0); i < n; i += 64) a[i] = 0;"));
        assert!(scatters("a += 4; a[get_global_id(0)] = 0;"));
    }

    #[test]
    fn a_kernel_that_writes_before_it_reads_needs_no_earlier_contents() {
        let reads_first =
            |body| Source::new(&format!("void k(int *a) {{ {body} }}")).uses("k", "a").reads_first;
        assert!(
            reads_first("a[i] += 1;") && reads_first("a[i] = 2 * a[i];") && reads_first("atomic_inc(a);")
        );
        assert!(!reads_first("a[i] = 0; for (;;) a[i] += b[j];"));
    }

    #[test]
    fn text_that_is_cut_anywhere_is_survived() {
        let text = "/* é */ #define X '\nint f(int *p) { *(p) = 1; } kernel void k(int *a) { int *q = (int *)&a[0].x; f(q)); = a; \"\\";
        let cuts = (0..text.len()).filter(|&at| text.is_char_boundary(at));
        for (head, tail) in cuts.map(|at| text.split_at(at)) {
            assert!(!Source::new(head).uses("k", "a").atomics && !Source::new(tail).uses("k", "a").atomics);
        }
    }
}
