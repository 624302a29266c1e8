//! Text to sqlparser's tree: the limits on its size, its parameters, and the places of errors.

use std::cell::Cell;

use quern_engine::expr::{Expr, functions};
use quern_engine::suggest;
use quern_store::{Error, Result, bail, error, same_name};
use sqlparser::ast;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, Tokenizer};

use crate::dialect::Quern;
use crate::tokens::{add_select_lists, check_chains, free_names, keyword, number_parameters, respell};
use crate::{Params, clock};

const MAX_BYTES: usize = 16 << 20;
const MAX_TOKENS: usize = 1_000_000;
/// Of parentheses, calls and subqueries. The parser takes several kilobytes of stack for each level.
pub const MAX_NESTING: usize = 100;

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
    respell(&mut tokens);
    free_names(&mut tokens);
    let tokens = add_select_lists(tokens);

    let keywords = tokens.iter().filter_map(|token| Some((keyword(&token.token)?, token.span.start))).collect();
    let source = Source { params, keywords, now: clock::now(), copied: Cell::new(0) };
    functions::seed_random(source.now.unwrap_or(0) as u64);
    let end = tokens.last().map_or(START, |token| token.span.end);
    // A subquery counts as two of the parser's levels.
    let mut parser = Parser::new(&Quern).with_recursion_limit(MAX_NESTING + 2).with_tokens_with_locations(tokens);
    Ok((statement(&mut parser).placed(end)?, source))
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
        token if keyword(token) == Some(Keyword::USING) => Err(error!(Unsupported, "USING SAMPLE is not supported")),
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
    let message = message.replacen("Expected:", "Expected", 1).replacen("Expected", "expected", 1).replacen(
        "found: EOF",
        "found the end of the query",
        1,
    );
    error!(Syntax, "{}", message.replacen("found: ", "found ", 1)).placed(place)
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
        // A SELECT at `from` itself is the one that holds the construct.
        let is_later = |place| place > from || place == from && wanted != Some(Keyword::SELECT);
        let found = self.keywords.iter().find(|&&(keyword, place)| Some(keyword) == wanted && is_later(place));
        error!(Unsupported, "{name} is not supported").placed(found.map_or(from, |(_, place)| *place))
    }

    /// Refuses the first of these constructs that is present.
    pub fn refuse(&self, constructs: &[(bool, &str)], from: Location) -> Result<()> {
        constructs.iter().find(|(present, _)| *present).map_or(Ok(()), |(_, name)| Err(self.unsupported(name, from)))
    }
}
