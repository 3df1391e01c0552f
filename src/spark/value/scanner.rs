//! Reads a short text from left to right.

use std::ops::RangeInclusive;

/// What is left of a text.
#[derive(Clone, Copy)]
pub struct Scanner<'a>(pub &'a str);

impl<'a> Scanner<'a> {
    pub fn is_done(&self) -> bool {
        self.0.is_empty()
    }

    /// Steps over `expected`, if it is next.
    #[inline]
    pub fn eat(&mut self, expected: char) -> bool {
        self.0.strip_prefix(expected).map(|rest| self.0 = rest).is_some()
    }

    /// Steps over `word` in any case, if it is next.
    pub fn eat_word(&mut self, word: &str) -> bool {
        let split =
            self.0.split_at_checked(word.len()).filter(|(head, _)| head.eq_ignore_ascii_case(word));
        split.map(|(_, rest)| self.0 = rest).is_some()
    }

    /// Steps over a sign, if there is one, and gives 1 or -1.
    #[inline]
    pub fn sign(&mut self) -> i64 {
        if self.eat('-') {
            return -1;
        }
        self.eat('+');
        1
    }

    /// Takes up to `limit` ASCII characters that pass `test`.
    #[inline]
    pub fn take(&mut self, limit: usize, test: impl Fn(&u8) -> bool) -> &'a str {
        let length =
            self.0.bytes().take(limit).take_while(|byte| byte.is_ascii() && test(byte)).count();
        let (taken, rest) = self.0.split_at(length);
        self.0 = rest;
        taken
    }

    #[inline]
    pub fn digits(&mut self) -> &'a str {
        self.take(usize::MAX, u8::is_ascii_digit)
    }

    pub fn skip_spaces(&mut self) {
        self.0 = self.0.trim_start();
    }

    /// A number of as many digits as there are, within `widths`.
    #[inline]
    pub fn number(&mut self, widths: RangeInclusive<usize>) -> Option<i64> {
        let digits = self.take(*widths.end(), u8::is_ascii_digit);
        if digits.len() < *widths.start() { None } else { digits.parse().ok() }
    }
}

/// The digits after a second's point, in whole microseconds.
pub fn fraction_micros(digits: &str) -> i64 {
    digits
        .bytes()
        .chain([b'0'; 6])
        .take(6)
        .fold(0, |micros, digit| micros * 10 + i64::from(digit - b'0'))
}
