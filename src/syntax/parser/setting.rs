//! `USE`, `SET`, `RESET`, variables and widgets.

use sqlparser::ast::Ident;

use super::{Parser, syntax_error};
use crate::diagnostic::Result;
use crate::syntax::statement::{Setting, is_default};
use crate::syntax::token::Kind;
use crate::syntax::{Name, parse_name};

impl Parser<'_> {
    pub(super) fn use_namespace(&mut self) -> Result<Setting> {
        // A schema may be named `catalog`.
        let has_keyword = self.peek(1).kind != Kind::End && self.key(1) != ".";
        if has_keyword && self.eat("CATALOG") {
            return self.namespace().map(Setting::UseCatalog);
        }
        if has_keyword {
            self.eat_any(&["SCHEMA", "DATABASE", "NAMESPACE"]);
        }
        self.namespace().map(Setting::UseSchema)
    }

    /// A name, which may be in a string here.
    fn namespace(&mut self) -> Result<Name> {
        let token = self.peek(0);
        if token.kind != Kind::String {
            return self.name();
        }
        let text = self.string()?;
        Ok(Name { span: token.span, ..parse_name(&text).unwrap_or_else(|_| Name::new([text])) })
    }

    pub(super) fn set(&mut self) -> Result<Setting> {
        let is_keyword = self.peek(1).is_name() || self.sees_string(1) || self.key(1) == "(";
        if is_keyword && self.eat_any(&["VAR", "VARIABLE"]) {
            return self.set_variables();
        } else if is_keyword && self.eat("CATALOG") {
            return self.namespace().map(Setting::UseCatalog);
        } else if self.eat("TIME ZONE") {
            self.refuse_phrase("INTERVAL", "a time zone as an interval", "write it as '+02:00'")?;
            return Ok(Setting::TimeZone(if self.eat("LOCAL") {
                None
            } else {
                Some(self.string()?)
            }));
        } else if self.eat("- V") || self.at_end() {
            return Ok(Setting::Show { key: None });
        }
        self.refuse_phrase("TAG ON", "tags", "use `SET TBLPROPERTIES` or a comment")?;
        let key = self.setting_key()?;
        if self.at_end() {
            return Ok(Setting::Show { key: Some(key) });
        }
        self.expect("=")?;
        let quoted = self.peek(0).kind == Kind::String && self.peek(1).kind == Kind::End;
        let value = if quoted { self.string()? } else { self.raw_text(|_| true)? };
        Ok(Setting::Set { key, value, quoted })
    }

    pub(super) fn reset(&mut self) -> Result<Setting> {
        Ok(Setting::Reset { key: (!self.at_end()).then(|| self.setting_key()).transpose()? })
    }

    fn setting_key(&mut self) -> Result<String> {
        let first = self.ident()?.value;
        Ok(first + &self.raw_text(|parser| !parser.peek(0).spaced && parser.key(0) != "=")?)
    }

    /// Tokens as the text that they were, since a setting such as `s3://bucket/a-b` is no SQL.
    fn raw_text(&mut self, goes_on: fn(&Self) -> bool) -> Result<String> {
        let mut text = String::new();
        while !self.at_end() && goes_on(self) {
            let token = self.peek(0);
            let starts_line = token.span.start.line > self.token_at(self.at - 1).span.end.line;
            // A value would swallow the next statement if its semicolon were missing.
            if token.kind == Kind::Unclosed || starts_line && !text.is_empty() {
                return Err(self.expected("`;` after the value"));
            }
            if token.spaced && !text.is_empty() {
                text.push(' ');
            }
            text += &if token.kind == Kind::String {
                token.to_string()
            } else {
                token.text.to_string()
            };
            self.skip(1);
        }
        Ok(text)
    }

    fn set_variables(&mut self) -> Result<Setting> {
        if self.sees("(") {
            let names = self.paren_list(Self::variable_name)?;
            self.expect("=")?;
            return Ok(Setting::SetVariablesFrom { names, query: self.parens(Self::query)? });
        }
        let assignments = self.list(|parser| {
            let name = parser.variable_name()?;
            parser.expect("=")?;
            Ok((name, Some(parser.expr()?).filter(|value| !is_default(value))))
        })?;
        Ok(Setting::SetVariables(assignments))
    }

    pub(super) fn variable_name(&mut self) -> Result<Ident> {
        self.eat_any(&["SYSTEM . SESSION .", "SESSION ."]);
        self.ident()
    }

    pub(super) fn declare(&mut self) -> Result<Setting> {
        let or_replace = self.eat("OR REPLACE");
        if self.peek(1).is_name() && self.key(1) != "DEFAULT" {
            self.eat_any(&["VARIABLE", "VAR"]);
        }
        let names = self.list(Self::variable_name)?;
        if self.at_end() {
            return Err(syntax_error("a variable needs a type or a default", names[0].span)
                .help("write `DECLARE x INT`, or `DECLARE x = 1`"));
        }
        let ty = (!matches!(self.key(0), "DEFAULT" | "=")).then(|| self.sql_type()).transpose()?;
        let default = self.eat_any(&["DEFAULT", "="]).then(|| self.expr()).transpose()?;
        Ok(Setting::Declare { or_replace, names, ty, default })
    }

    pub(super) fn create_widget(&mut self) -> Result<Setting> {
        if !self.eat_any(&["TEXT", "DROPDOWN", "COMBOBOX", "MULTISELECT"]) {
            return Err(self.expected("a kind of widget"));
        }
        let name = self.ident()?;
        self.expect("DEFAULT")?;
        let default = self.string()?;
        // The choices only fill a menu.
        self.after("CHOICES", Self::query)?;
        Ok(Setting::Widget { name, default })
    }
}
