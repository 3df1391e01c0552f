//! Java's regular expressions, translated where their meaning differs from Rust's.

use std::fmt::Write;
use std::str::Chars;
use std::sync::OnceLock;

use fancy_regex::Captures;
use itertools::Itertools;

use super::{invalid, quoted};
use crate::diagnostic::{Diagnostic, Result};

const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
const LINE_END: &str = r"\n\r\x{85}\x{2028}\x{2029}";

/// The Unicode blocks that are used to clean text. Rust knows none by name.
const BLOCKS: [(&str, &str); 3] = [
    ("InBasicLatin", r"\x00-\x7F"),
    ("InLatin-1Supplement", r"\x80-\xFF"),
    ("InCombiningDiacriticalMarks", r"\x{300}-\x{36F}"),
];

pub struct Regex {
    source: String,
    /// For text on one line, where `^` and `$` are simple and so need no backtracking.
    one_line: fancy_regex::Regex,
    many_lines: OnceLock<Result<fancy_regex::Regex>>,
    has_anchors: bool,
}

impl Regex {
    pub fn new(source: &str) -> Result<Self> {
        let has_anchors = source.contains('$')
            || source.contains(r"\Z")
            || source.contains("(?") && source.contains('^');
        Ok(Self {
            source: source.to_string(),
            one_line: compile(source, true)?,
            many_lines: OnceLock::new(),
            has_anchors,
        })
    }

    fn engine(&self, text: &str) -> Result<&fancy_regex::Regex> {
        if !self.has_anchors || !text.is_empty() && !text.contains(LINE_ENDS) {
            return Ok(&self.one_line);
        }
        self.many_lines.get_or_init(|| compile(&self.source, false)).as_ref().map_err(Clone::clone)
    }

    pub fn is_empty(&self) -> bool {
        self.source.is_empty()
    }

    /// The number of groups in brackets.
    pub fn groups(&self) -> usize {
        self.one_line.captures_len() - 1
    }

    pub fn group_named(&self, name: &str) -> Option<usize> {
        self.one_line.capture_names().position(|known| known == Some(name))
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        self.engine(text)?.is_match(text).map_err(|error| malformed(&self.source, error))
    }

    /// The matches. As in Java, an empty match may come right after another.
    pub fn matches<'t>(&self, text: &'t str) -> impl Iterator<Item = Result<Captures<'t, str>>> {
        let engine = self.engine(text);
        let mut next = Some(0);
        std::iter::from_fn(move || {
            let from = next.take()?;
            let search = |engine: &fancy_regex::Regex| {
                engine.captures_from_pos(text, from).map_err(|error| malformed(&self.source, error))
            };
            let found = engine.clone().and_then(search).transpose()?;
            if let Some(whole) = found.as_ref().ok().and_then(|groups| groups.get(0)) {
                let step = if whole.range().is_empty() {
                    text[whole.end()..].chars().next().map(char::len_utf8)
                } else {
                    Some(0)
                };
                next = step.map(|step| whole.end() + step);
            }
            Some(found)
        })
    }
}

fn malformed(source: &str, cause: impl std::fmt::Display) -> Diagnostic {
    invalid(format!("the regular expression {} cannot be used: {cause}", quoted(source)))
        .help(r"in a SQL string a backslash is written twice, as in '\\d+' and '\\('")
}

fn compile(source: &str, one_line: bool) -> Result<fancy_regex::Regex> {
    let translator = Translator {
        rest: source.chars(),
        out: String::new(),
        one_line,
        flags: Flags::default(),
        outer: Vec::new(),
    };
    let translated = translator.run().map_err(|cause| malformed(source, cause))?;
    fancy_regex::Regex::new(&translated).map_err(|error| malformed(source, error))
}

#[derive(Clone, Copy, Default)]
struct Flags {
    dot_all: bool,
    multiline: bool,
    ignore_case: bool,
    /// Without it, Java ignores the case of ASCII letters alone.
    unicode_case: bool,
}

struct Translator<'a> {
    rest: Chars<'a>,
    out: String,
    one_line: bool,
    flags: Flags,
    /// The flags outside each open group.
    outer: Vec<Flags>,
}

impl Translator<'_> {
    fn run(mut self) -> Result<String, String> {
        while let Some(c) = self.rest.next() {
            match c {
                '\\' => self.escape(false)?,
                '[' => self.class()?,
                '(' => self.group()?,
                ')' => {
                    self.flags = self.outer.pop().ok_or("a `)` closes nothing")?;
                    self.out.push(')');
                }
                '.' if self.flags.dot_all => self.out.push_str("(?s:.)"),
                '.' => _ = write!(self.out, "[^{LINE_END}]"),
                '$' => self.end(self.flags.multiline),
                '^' if self.flags.multiline && !self.one_line => {
                    _ = write!(self.out, r"(?:(?:\A|(?<=[{LINE_END}]))(?!\z)(?!(?<=\r)\n))");
                }
                '{' if !self.rest.as_str().starts_with(|c: char| c.is_ascii_digit()) => {
                    return Err("a `{` starts no count".into());
                }
                '^' | '*' | '+' | '?' | '|' | '{' | '}' | ',' | '0'..='9' => self.out.push(c),
                _ => self.literal(c, false),
            }
        }
        Ok(self.out)
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.as_str().strip_prefix(text).map(|rest| self.rest = rest.chars()).is_some()
    }

    fn until(&mut self, end: char) -> String {
        self.rest.by_ref().take_while(|&c| c != end).collect()
    }

    fn literal(&mut self, c: char, in_class: bool) {
        let exact =
            self.flags.ignore_case && !self.flags.unicode_case && !c.is_ascii() && !in_class;
        let _ = match c {
            _ if c.is_ascii_alphabetic() => write!(self.out, "{c}"),
            _ if exact => write!(self.out, r"(?-i:\x{{{:x}}})", u32::from(c)),
            _ => write!(self.out, r"\x{{{:x}}}", u32::from(c)),
        };
    }

    /// The end of the text, or before a line's end: any with `multiline`, else the last.
    fn end(&mut self, multiline: bool) {
        let _ = match (self.one_line, multiline) {
            (true, _) => write!(self.out, r"\z"),
            (false, true) => write!(self.out, r"(?:(?=[{LINE_END}]|\z)(?!(?<=\r)\n))"),
            (false, false) => write!(self.out, r"(?:(?=(?:\r\n|[{LINE_END}])?\z)(?!(?<=\r)\n))"),
        };
    }

    fn group(&mut self) -> Result<(), String> {
        self.outer.push(self.flags);
        self.out.push('(');
        if !self.eat("?") {
            return Ok(());
        }
        self.out.push('?');
        if let Some(kind) = [":", "=", "!", ">", "<=", "<!"].into_iter().find(|kind| self.eat(kind))
        {
            self.out.push_str(kind);
        } else if self.eat("<") {
            let name = self.until('>');
            let _ = write!(self.out, "<{name}>");
        } else {
            self.inline_flags()?;
        }
        Ok(())
    }

    fn inline_flags(&mut self) -> Result<(), String> {
        let mut on = true;
        loop {
            match self.rest.next().ok_or("a group is not closed")? {
                '-' => on = false,
                's' => self.flags.dot_all = on,
                'm' => self.flags.multiline = on,
                'i' => self.flags.ignore_case = on,
                'u' => self.flags.unicode_case = on,
                end @ (')' | ':') => {
                    let _ =
                        write!(self.out, "{}i{end}", if self.flags.ignore_case { "" } else { "-" });
                    self.outer.pop_if(|_| end == ')');
                    return Ok(());
                }
                flag => return Err(format!("writ does not support the flag `{flag}`")),
            }
        }
    }

    /// What follows a `[`, with the classes nested in it.
    fn class(&mut self) -> Result<(), String> {
        let mut depth = 0;
        let mut next = Some('[');
        // Whether the last item was one character, and so may start a range.
        let mut single = false;
        loop {
            let c = next.ok_or("a `[` is not closed")?;
            let was_single = std::mem::take(&mut single);
            match c {
                '[' => {
                    depth += 1;
                    let open = if self.eat("^") { "[^" } else { "[" };
                    self.out.push_str(open);
                    if self.eat("]") {
                        self.literal(']', true);
                    } else if self.rest.as_str().starts_with(':') {
                        // Doubled, since to Java `[:alpha:]` is a class of five characters.
                        self.literal(':', true);
                    }
                }
                ']' => {
                    self.out.push(']');
                    depth -= 1;
                    if depth == 0 {
                        return Ok(());
                    }
                }
                '&' if self.eat("&") => self.out.push_str("&&"),
                '-' if was_single && !self.rest.as_str().starts_with([']', '[']) => {
                    self.out.push('-')
                }
                _ => {
                    let ends_range = self.out.ends_with('-');
                    if c == '\\' {
                        self.escape(true)?
                    } else {
                        self.literal(c, true)
                    }
                    single = !ends_range && !self.out.ends_with(']');
                }
            }
            next = self.rest.next();
        }
    }

    fn escape(&mut self, in_class: bool) -> Result<(), String> {
        let c = self.rest.next().ok_or("it ends in a backslash")?;
        if let Some(members) = self.class_members(c.to_ascii_lowercase())? {
            let _ =
                write!(self.out, "[{}{members}]", if c.is_ascii_uppercase() { "^" } else { "" });
            return Ok(());
        }
        match c {
            'Q' => {
                let (text, rest) =
                    self.rest.as_str().split_once(r"\E").unwrap_or((self.rest.as_str(), ""));
                self.rest = rest.chars();
                text.chars().for_each(|c| self.literal(c, in_class));
            }
            'b' | 'B' | 'A' | 'z' | 'G' | '1'..='9' if !in_class => _ = write!(self.out, r"\{c}"),
            'Z' if !in_class => self.end(false),
            'R' if !in_class => _ = write!(self.out, r"(?:\r\n|[\x0B\x0C{LINE_END}])"),
            'k' if self.eat("<") => {
                let name = self.until('>');
                let _ = write!(self.out, r"\k<{name}>");
            }
            _ => {
                let character =
                    self.character(c).ok_or_else(|| format!(r"`\{c}` has no meaning here"))?;
                self.literal(character, in_class);
            }
        }
        Ok(())
    }

    /// What `\d`, `\p{..}` and their kin stand for. Java's are ASCII, where Rust's are Unicode.
    fn class_members(&mut self, letter: char) -> Result<Option<String>, String> {
        Ok(Some(match letter {
            'd' => "0-9".into(),
            'w' => "a-zA-Z0-9_".into(),
            's' => r"\x20\t-\r".into(),
            'h' => r"\t\x20\x{A0}\x{1680}\x{180e}\x{2000}-\x{200a}\x{202f}\x{205f}\x{3000}".into(),
            'v' => format!(r"\x0B\x0C{LINE_END}"),
            'p' => {
                let name = if self.eat("{") {
                    self.until('}')
                } else {
                    self.rest.next().into_iter().collect()
                };
                let posix = "Lower Upper ASCII Alpha Digit Alnum Punct Graph Print Blank Cntrl XDigit Space";
                match name.strip_prefix("Is") {
                    None if let Some((_, range)) =
                        BLOCKS.iter().find(|(block, _)| block.eq_ignore_ascii_case(&name)) =>
                    {
                        range.to_string()
                    }
                    None if posix.split(' ').contains(&name.as_str()) => {
                        format!("[:{}:]", name.to_lowercase())
                    }
                    None if name.len() > 2 && !name.contains('=') => {
                        return Err(format!(r"writ does not support \p{{{name}}}"));
                    }
                    bare => format!(r"\p{{{}}}", bare.unwrap_or(&name)),
                }
            }
            _ => return Ok(None),
        }))
    }

    /// What follows `\u`: a character, or the two halves of one.
    fn utf16(&mut self) -> Option<char> {
        let unit = |text: &str| u16::from_str_radix(text.get(..4)?, 16).ok();
        let text = self.rest.as_str();
        let first = unit(text)?;
        let second = text[4..].strip_prefix(r"\u").and_then(unit);
        // No text has half a character, so an unassigned one beside the halves stands in for it.
        let c = char::decode_utf16([first].into_iter().chain(second)).next()?.unwrap_or('\u{D7FF}');
        self.rest = text[if c.len_utf16() == 2 { 10 } else { 4 }..].chars();
        Some(c)
    }

    /// The one character that an escape stands for.
    fn character(&mut self, c: char) -> Option<char> {
        let code =
            |digits: String, radix| char::from_u32(u32::from_str_radix(&digits, radix).ok()?);
        match c {
            't' => Some('\t'),
            'n' => Some('\n'),
            'r' => Some('\r'),
            'f' => Some('\x0C'),
            'a' => Some('\x07'),
            'e' => Some('\x1B'),
            'c' => char::from_u32(u32::from(self.rest.next()?) ^ 64),
            'x' if self.eat("{") => code(self.until('}'), 16),
            'x' => code(self.rest.by_ref().take(2).collect(), 16),
            'u' => self.utf16(),
            '0' => {
                let most = if self.rest.as_str().starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
                code(self.rest.take_while_ref(|c| c.is_digit(8)).take(most).collect(), 8)
            }
            _ => Some(c).filter(|c| !c.is_ascii_alphanumeric()),
        }
    }
}
