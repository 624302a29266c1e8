//! The grid of a script. Cells are numbered row by row, so the block of a cell is a range of numbers.

use std::cell::OnceCell;
use std::rc::Rc;

use quern_store::{Error, Result, bail};

use super::Arguments;
use crate::value::{Val, constant};

const MAX_CELLS: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keyword {
    If,
    Else,
    ElseIf,
    For,
    Next,
    Break,
    Func,
    Return,
    End,
    Fork,
    Cursor,
    Try,
}

const KEYWORDS: [(&str, Keyword); 12] = [
    ("if", Keyword::If),
    ("else", Keyword::Else),
    ("elseif", Keyword::ElseIf),
    ("for", Keyword::For),
    ("next", Keyword::Next),
    ("break", Keyword::Break),
    ("func", Keyword::Func),
    ("return", Keyword::Return),
    ("end", Keyword::End),
    ("fork", Keyword::Fork),
    ("cursor", Keyword::Cursor),
    ("try", Keyword::Try),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Content {
    #[default]
    Empty,
    Comment {
        has_block: bool,
    },
    Constant,
    /// A string after a `'`.
    Quoted,
    Expression {
        keeps_value: bool,
        skips_block: bool,
    },
    Statement(Keyword),
}

#[derive(Default)]
pub struct Cell {
    pub content: Content,
    /// What follows the cell's mark or word, with the cells that continue it.
    pub text: String,
    /// The first cell after its block.
    pub block_end: usize,
    /// Unless it has macros. An expression is the only argument.
    pub parsed: OnceCell<Rc<Arguments>>,
}

pub struct Grid {
    pub cells: Vec<Cell>,
    pub columns: usize,
    /// Names, and the text of their defaults.
    pub parameters: Vec<(String, Option<String>)>,
    /// Of a script that `call` runs.
    pub file: Option<String>,
}

fn keyword(text: &str) -> Option<(Keyword, &str)> {
    let (word, rest) =
        text.split_at(text.find(|character: char| !character.is_ascii_lowercase()).unwrap_or(text.len()));
    let (_, found) = KEYWORDS.iter().find(|(known, _)| *known == word)?;
    let is_whole =
        rest.is_empty() || rest.starts_with(char::is_whitespace) || rest.starts_with('(') && *found != Keyword::Func;
    match (is_whole.then_some(*found)?, rest.trim()) {
        (Keyword::Else, rest)
            if let Some((Keyword::If, condition)) = keyword(rest).filter(|_| rest.starts_with("if")) =>
        {
            Some((Keyword::ElseIf, condition))
        }
        statement => Some(statement),
    }
}

fn read(written: &str) -> (Content, &str) {
    let text = written.trim();
    match text.as_bytes() {
        [] => (Content::Empty, ""),
        [b'/', rest @ ..] => (Content::Comment { has_block: rest.first() == Some(&b'/') }, ""),
        [mark @ (b'=' | b'>'), rest @ ..] => {
            let skips_block = rest.first() == Some(mark);
            (Content::Expression { keeps_value: *mark == b'=', skips_block }, &text[1 + usize::from(skips_block)..])
        }
        [b'\'', ..] => (Content::Quoted, &written.trim_start()[1..]),
        _ if text.starts_with("else else") => (Content::Constant, text),
        _ => keyword(text).map_or((Content::Constant, text), |(keyword, rest)| (Content::Statement(keyword), rest)),
    }
}

impl Grid {
    pub fn parse(script: &str, file: Option<String>) -> Result<Grid> {
        let mut lines = script.strip_prefix('\u{feff}').unwrap_or(script).lines().peekable();
        let mut parameters = Vec::new();
        while let Some(line) = lines.next_if(|line| line.starts_with('#')) {
            let (name, default) = line[1..]
                .split_once('=')
                .map_or((&line[1..], None), |(name, default)| (name, Some(default.to_owned())));
            parameters.push((name.trim().to_owned(), default));
        }
        let columns = lines.clone().map(|line| line.split('\t').count()).max().unwrap_or(1);
        if columns.saturating_mul(lines.clone().count()) > MAX_CELLS {
            bail!(Limit, "the script's grid has over {MAX_CELLS} cells");
        }
        let written: Vec<&str> =
            lines.flat_map(|line| line.split('\t').chain(std::iter::repeat("")).take(columns)).collect();
        let cell = |(content, text): (Content, &str)| Cell { content, text: text.to_owned(), ..Cell::default() };
        let mut grid = Grid { cells: written.iter().map(|text| cell(read(text))).collect(), columns, parameters, file };
        grid.find_blocks();
        grid.join_continuations(&written);
        Ok(grid)
    }

    fn find_blocks(&mut self) {
        // For each column, the nearest row below that has a cell in it or to its left.
        let mut ends = vec![self.cells.len(); self.columns];
        for (number, row) in self.cells.chunks_mut(self.columns).enumerate().rev() {
            row.iter_mut().zip(&ends).for_each(|(cell, end)| cell.block_end = *end);
            let first = row.iter().position(|cell| cell.content != Content::Empty).unwrap_or(self.columns);
            ends[first..].fill(number * self.columns);
        }
    }

    fn join_continuations(&mut self, written: &[&str]) {
        for cell in 0..self.cells.len() {
            let mut rest = cell + 1..self.cells[cell].block_end;
            match self.cells[cell].content {
                Content::Comment { has_block: true } => {
                    rest.for_each(|hidden| self.cells[hidden].content = Content::Empty)
                }
                Content::Expression { .. } | Content::Statement(_) => {
                    while self.cells[cell].text.ends_with([',', ';', '('])
                        && let Some(next) = rest
                            .find(|&next| !matches!(self.cells[next].content, Content::Empty | Content::Comment { .. }))
                    {
                        self.cells[cell].text.push_str(written[next].trim());
                        self.cells[next].content = Content::Empty;
                    }
                }
                _ => {}
            }
        }
    }

    /// What a cell holds before it has run.
    pub fn constant(&self, cell: usize) -> Val {
        match self.cells[cell].content {
            Content::Constant => constant::parse(&self.cells[cell].text),
            Content::Quoted => Val::text(&*self.cells[cell].text),
            _ => Val::Null,
        }
    }

    /// The cell that a word such as `B3` names, if it is inside the grid.
    pub fn find(&self, word: &str) -> Option<usize> {
        let (letters, digits) = word.split_at(word.find(|character: char| !character.is_ascii_uppercase())?);
        let column = letters
            .bytes()
            .try_fold(0usize, |column, letter| column.checked_mul(26)?.checked_add(usize::from(letter - b'A') + 1))?;
        let row = digits.parse::<usize>().ok().filter(|_| !digits.starts_with('0'))?;
        ((1..=self.columns).contains(&column) && row <= self.cells.len() / self.columns)
            .then(|| (row - 1) * self.columns + column - 1)
    }

    pub fn name(&self, cell: usize) -> String {
        let (mut column, mut name) = (cell % self.columns + 1, (cell / self.columns + 1).to_string());
        while column > 0 {
            name.insert(0, char::from(b'A' + ((column - 1) % 26) as u8));
            column = (column - 1) / 26;
        }
        name
    }

    pub fn rectangle(&self, first: usize, last: usize) -> Vec<usize> {
        let span = |a: usize, b: usize| a.min(b)..=a.max(b);
        let columns = span(first % self.columns, last % self.columns);
        span(first / self.columns, last / self.columns)
            .flat_map(|row| columns.clone().map(move |column| row * self.columns + column))
            .collect()
    }

    /// The last cell among some whose expression is its value.
    pub fn last_value(&self, cells: std::ops::Range<usize>) -> Option<usize> {
        cells.rev().find(|&cell| matches!(self.cells[cell].content, Content::Expression { keeps_value: true, .. }))
    }

    /// Names the cell and the function in an error that does not yet name a cell.
    pub fn blame(&self, error: Error, cell: usize, function: &str) -> Error {
        if error.place().cell.is_some() {
            return error;
        }
        let name = self.name(cell);
        let file = self.file.as_ref().map(|file| format!("{file}, ")).unwrap_or_default();
        let place = if function.is_empty() { format!("{file}{name}") } else { format!("{file}{name}, {function}") };
        error.context(place).in_cell(&name)
    }
}
