//! Cuts a module into its declarations and functions, and a body into its statements.

use super::{Function, Instruction, Module, Statement, declared, is_name, is_name_letter, split_list};
use crate::Unchecked;

fn malformed(what: &str) -> Unchecked {
    Unchecked::Malformed(format!("{what} has no end"))
}

/// `text` with a space for each comment.
pub fn without_comments(text: &str) -> String {
    let (mut kept, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(at) = rest.find(['/', '"']) {
        kept.push_str(&rest[..at]);
        rest = &rest[at..];
        let (length, is_comment) = if rest.starts_with("//") {
            (rest.find('\n').unwrap_or(rest.len()), true)
        } else if let Some(inside) = rest.strip_prefix("/*") {
            (inside.find("*/").map_or(rest.len(), |end| end + 4), true)
        } else if let Some(inside) = rest.strip_prefix('"') {
            (inside.find(['"', '\n']).map_or(rest.len(), |end| end + 2), false)
        } else {
            (1, false)
        };
        kept.push_str(if is_comment { " " } else { &rest[..length] });
        rest = &rest[length..];
    }
    kept + rest
}

/// Takes apart a text that has no comments. The bodies stay text, since a module may have thousands.
pub fn parse(text: &str) -> Result<Module<'_>, Unchecked> {
    let (mut module, mut rest) = (Module::default(), text.trim_start());
    while !rest.is_empty() {
        if let Some(version) = line_after(&mut rest, ".version") {
            module.version = version;
        } else if let Some(target) = line_after(&mut rest, ".target") {
            module.target = target;
        } else if let Some(size) = line_after(&mut rest, ".address_size") {
            module.address_size = size;
        } else if let Some(file) = line_after(&mut rest, ".file") {
            let mut parts = file.split('"');
            let number = parts.next().and_then(|number| number.trim().parse::<u32>().ok());
            module.files.extend(number.zip(parts.next()));
        } else {
            rest = item(&mut module, rest)?;
        }
        rest = rest.trim_start();
    }
    Ok(module)
}

/// If `rest` starts with `directive`, takes that line from it, and returns what follows the directive.
fn line_after<'a>(rest: &mut &'a str, directive: &str) -> Option<&'a str> {
    let after = rest.strip_prefix(directive).filter(|after| after.starts_with([' ', '\t']))?;
    let line;
    (line, *rest) = after.split_once('\n').unwrap_or((after, ""));
    Some(line.trim())
}

/// Adds the declaration, function or section that `text` starts with, and returns what follows it.
fn item<'a>(module: &mut Module<'a>, text: &'a str) -> Result<&'a str, Unchecked> {
    let at = text.find([';', '{', '=']).ok_or_else(|| malformed("a declaration"))?;
    let (head, rest) = text.split_at(at);
    if rest.starts_with('{') {
        let (body, rest) = enclosed(rest, b'{', b'}').ok_or_else(|| malformed("a function"))?;
        module.functions.extend(function(head, body).map(|function| (function.name, function)));
        return Ok(rest);
    }
    let (whole, rest) = text.split_once(';').ok_or_else(|| malformed("a declaration"))?;
    match function(head, "") {
        Some(function) => drop(module.prototypes.insert(function.name, whole)),
        None => module.variables.extend(declared(whole)),
    }
    Ok(rest)
}

/// What lies between the bracket that `text` starts with and its partner, and what follows.
fn enclosed(text: &str, open: u8, close: u8) -> Option<(&str, &str)> {
    let inside = text.strip_prefix(open as char)?;
    let mut depth = 1;
    let end = inside.bytes().position(|byte| {
        depth += i64::from(byte == open) - i64::from(byte == close);
        depth == 0
    })?;
    Some((&inside[..end], &inside[end + 1..]))
}

fn function<'a>(head: &'a str, body: &'a str) -> Option<Function<'a>> {
    let kernel = head.split_once(".entry");
    let rest = kernel.or_else(|| head.split_once(".func"))?.1.trim_start();
    let attribute = rest.strip_prefix(".attribute").and_then(|list| enclosed(list.trim_start(), b'(', b')'));
    let rest = attribute.map_or(rest, |(_, after)| after.trim_start());
    let after_results = enclosed(rest, b'(', b')').map_or(rest, |(_, after)| after);
    let results = &rest[..rest.len() - after_results.len()];
    let (name, rest) = take_name(after_results.trim_start());
    let (parameters, directives) = enclosed(rest.trim_start(), b'(', b')').unwrap_or(("", rest));
    let parameters = split_list(parameters);
    is_name(name).then_some(Function {
        name,
        is_kernel: kernel.is_some(),
        results,
        parameters,
        directives,
        body,
    })
}

fn take_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|letter| !is_name_letter(letter)).unwrap_or(text.len()))
}

impl<'a> Function<'a> {
    pub fn statements(&self) -> Result<Vec<Statement<'a>>, Unchecked> {
        let (mut all, mut rest) = (Vec::new(), self.body.trim_start());
        while !rest.is_empty() {
            let (name, after_name) = take_name(rest);
            let (statement, after) = if let Some(after) = rest.strip_prefix('{') {
                (Statement::Open, after)
            } else if let Some(after) = rest.strip_prefix('}') {
                (Statement::Close, after)
            } else if let Some(location) = line_after(&mut rest, ".loc") {
                (Statement::Location(location), rest)
            } else if let Some(after) = after_name.trim_start().strip_prefix(':') {
                (Statement::Label(name), after)
            } else {
                let (text, after) = rest.split_once(';').ok_or_else(|| malformed("a statement"))?;
                let is_directive = text.starts_with('.') || text.is_empty();
                let instruction = || Statement::Instruction(Instruction::parse(text));
                (if is_directive { Statement::Directive(text) } else { instruction() }, after)
            };
            all.push(statement);
            rest = after.trim_start();
        }
        Ok(all)
    }
}
