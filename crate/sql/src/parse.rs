//! Text to sqlparser's tree: the limits on its size, its parameters, and the places of errors.

use std::cell::Cell;

use quern_engine::expr::{Expr, functions};
use quern_engine::suggest;
use quern_store::{Error, Result, bail, error, same_name};
use sqlparser::ast;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use crate::dialect::Quern;
use crate::{Params, clock};

const MAX_BYTES: usize = 16 << 20;
const MAX_TOKENS: usize = 1_000_000;
/// Of parentheses, calls and subqueries. The parser takes several kilobytes of stack for each level.
pub const MAX_NESTING: usize = 100;
/// The parser chains operators without recursion, but its tree is dropped by recursion.
const MAX_CHAIN: usize = 10_000;

pub const START: Location = Location { line: 1, column: 1 };

pub struct Statement {
    pub query: Box<ast::Query>,
    pub explain: bool,
}

/// What every part of a statement may need of the whole.
pub struct Source<'a> {
    params: &'a Params,
    /// sqlparser's tree keeps no place for most keywords.
    keywords: Vec<(Keyword, Location)>,
    /// Read once, so that a statement sees one time.
    pub now: Option<i64>,
    /// The terms made by repeating others, as an alias does.
    pub copied: Cell<usize>,
}

/// Gives an error a place, unless it has one.
pub trait Placed {
    fn placed(self, place: Location) -> Self;
}

impl Placed for Error {
    fn placed(self, place: Location) -> Error {
        if place.line == 0 { self } else { self.at(place.line, Some(place.column)) }
    }
}

impl<T> Placed for Result<T> {
    fn placed(self, place: Location) -> Result<T> {
        self.map_err(|error| error.placed(place))
    }
}

pub fn too_nested() -> Error {
    error!(Limit, "the query nests more than {MAX_NESTING} levels deep")
}

pub fn parse<'a>(text: &str, params: &'a Params) -> Result<(Statement, Source<'a>)> {
    if text.len() > MAX_BYTES {
        bail!(Limit, "the query is over {} MB long; import the data that it holds instead", MAX_BYTES >> 20);
    }
    let mut tokens = Tokenizer::new(&Quern, text)
        .tokenize_with_location()
        .map_err(|failure| error!(Syntax, "{}", failure.message).placed(failure.location))?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    if tokens.len() > MAX_TOKENS {
        bail!(Limit, "the query has over {MAX_TOKENS} words and signs; import the data that it holds instead");
    }
    check_chains(&tokens)?;
    number_parameters(&mut tokens, params)?;

    let keywords = tokens.iter().filter_map(|token| Some((keyword(&token.token)?, token.span.start))).collect();
    let source = Source { params, keywords, now: clock::now(), copied: Cell::new(0) };
    functions::seed_random(source.now.unwrap_or(0) as u64);
    let end = tokens.last().map_or(START, |token| token.span.end);
    // A subquery counts as two of the parser's levels.
    let mut parser = Parser::new(&Quern).with_recursion_limit(MAX_NESTING + 2).with_tokens_with_locations(tokens);
    Ok((statement(&mut parser).placed(end)?, source))
}

fn keyword(token: &Token) -> Option<Keyword> {
    if let Token::Word(word) = token {
        Some(word.keyword).filter(|&keyword| keyword != Keyword::NoKeyword)
    } else {
        None
    }
}

/// Only queries go to the parser, which leaves its grammar for all other statements out of the download.
fn statement(parser: &mut Parser) -> Result<Statement> {
    while parser.consume_token(&Token::SemiColon) {}
    let explain = parser.parse_keyword(Keyword::EXPLAIN);
    let first = parser.peek_token_ref();
    match (&first.token, keyword(&first.token)) {
        (Token::EOF, _) => bail!(Syntax, "there is no query; write one such as SELECT * FROM t"),
        (_, None | Some(Keyword::SELECT | Keyword::FROM | Keyword::WITH | Keyword::VALUES)) => {}
        (token, _) => {
            let name = format!("{}{}", if explain { "EXPLAIN " } else { "" }, token.to_string().to_uppercase());
            return Err(error!(Unsupported, "{name} is not supported; only queries are").placed(first.span.start));
        }
    }
    let query = parser.parse_query().map_err(|failure| syntax_error(failure, parser))?;
    let mut ended = false;
    while parser.consume_token(&Token::SemiColon) {
        ended = true;
    }
    let next = parser.peek_token_ref();
    match &next.token {
        Token::EOF => Ok(Statement { query, explain }),
        _ if ended => Err(error!(Unsupported, "several statements in one call are not supported")),
        token => Err(error!(Syntax, "expected the end of the query, found {token}")),
    }
    .placed(next.span.start)
}

fn syntax_error(failure: ParserError, parser: &Parser) -> Error {
    let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = failure else {
        return too_nested().placed(parser.peek_token_ref().span.start);
    };
    // The parser gives the place only as the end of its message.
    let split = message.rsplit_once(" at Line: ").and_then(|(message, place)| {
        let (line, column) = place.split_once(", Column: ")?;
        Some((message, Location { line: line.parse().ok()?, column: column.parse().ok()? }))
    });
    let (message, place) = split.unwrap_or((&message, parser.peek_token_ref().span.start));
    let message =
        message.replacen("Expected: ", "expected ", 1).replacen("found: EOF", "found the end of the query", 1);
    error!(Syntax, "{}", message.replacen("found: ", "found ", 1)).placed(place)
}

/// Bounds the depth of the tree before there is one. An item of a list is at most as deep as its operators and
/// keywords are many, plus the deepest of the brackets in it.
fn check_chains(tokens: &[TokenWithSpan]) -> Result<()> {
    #[derive(Default)]
    struct Group {
        is_case: bool,
        operators: usize,
        inner: usize,
        earlier_items: usize,
    }
    let (mut group, mut outer, mut set_operations) = (Group::default(), Vec::new(), 0);
    let mut after_period = false;
    for TokenWithSpan { token, span } in tokens {
        let keyword = keyword(token).filter(|_| !after_period);
        after_period = *token == Token::Period;
        let depth = group.earlier_items.max(group.operators + group.inner);
        match (token, keyword, group.is_case) {
            (Token::LParen | Token::LBracket | Token::LBrace, ..) | (_, Some(Keyword::CASE), _) => {
                group.operators += 1;
                outer.push(std::mem::replace(&mut group, Group { is_case: keyword.is_some(), ..Group::default() }));
            }
            (Token::RParen | Token::RBracket | Token::RBrace, ..) | (_, Some(Keyword::END), true) => {
                group = outer.pop().unwrap_or_default();
                group.inner = group.inner.max(depth);
            }
            (Token::Comma, ..) | (_, Some(Keyword::WHEN), true) => {
                group = Group { is_case: group.is_case, earlier_items: depth, ..Group::default() };
            }
            (_, Some(Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT | Keyword::MINUS), _) => set_operations += 1,
            (Token::Word(_), None, _) => {}
            (Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_) | Token::Period, ..) => {}
            _ => group.operators += 1,
        }
        if outer.len() > MAX_NESTING {
            return Err(too_nested().placed(span.start));
        }
        if group.operators + group.inner + set_operations > MAX_CHAIN {
            let error =
                error!(Limit, "an expression chains over {MAX_CHAIN} operators and keywords; use IN for a list");
            return Err(error.placed(span.start));
        }
    }
    Ok(())
}

/// Turns each `?` into `$n`, since clauses are not read in the order in which they are written.
fn number_parameters(tokens: &mut [TokenWithSpan], params: &Params) -> Result<()> {
    let mut highest = 0;
    for token in tokens {
        if let Token::Placeholder(name) = &mut token.token {
            if name == "?" {
                *name = format!("${}", highest + 1);
            }
            highest = highest.max(name[1..].parse::<u32>().map_or(0, u64::from));
        }
    }
    match params {
        Params::Positional(values) if values.len() as u64 != highest && !values.is_empty() => {
            bail!(Argument, "the query takes {highest} parameters by position, and was given {}", values.len())
        }
        _ => Ok(()),
    }
}

impl Source<'_> {
    /// The value of `$1` or `$name`.
    pub fn parameter(&self, placeholder: &str) -> Result<Expr> {
        let name = placeholder.get(1..).unwrap_or_default();
        let found = match (self.params, name.parse::<usize>()) {
            (Params::Positional(values), Ok(number)) => values.get(number.wrapping_sub(1)),
            (Params::Named(values), Err(_)) => {
                let exact = values.iter().find(|(known, _)| known == name);
                let Some((_, value)) = exact.or_else(|| values.iter().find(|(known, _)| same_name(known, name))) else {
                    let hint = suggest::nearest(name, values.iter().map(|(known, _)| known.as_str()));
                    bail!(Argument, "the parameter {placeholder} has no value{hint}");
                };
                Some(value)
            }
            _ => None,
        };
        match found {
            Some((value, ty)) => Ok(Expr::literal(value.clone(), *ty)),
            None => {
                bail!(Argument, "the parameter {placeholder} has no value; pass an array for ?, an object for $name")
            }
        }
    }

    /// Refuses a construct by name. It is placed at the first keyword after `from` that begins its name.
    pub fn unsupported(&self, name: &str, from: Location) -> Error {
        let first = name.split(' ').next().unwrap_or_default();
        let wanted = keyword(&Token::make_keyword(first));
        let found = self.keywords.iter().find(|&&(keyword, place)| Some(keyword) == wanted && place >= from);
        error!(Unsupported, "{name} is not supported").placed(found.map_or(from, |(_, place)| *place))
    }

    /// Refuses the first of these constructs that is present.
    pub fn refuse(&self, constructs: &[(bool, &str)], from: Location) -> Result<()> {
        constructs.iter().find(|(present, _)| *present).map_or(Ok(()), |(_, name)| Err(self.unsupported(name, from)))
    }
}
