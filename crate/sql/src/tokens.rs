//! What is checked and rewritten before the parser sees the tokens. White space is gone by then.

use quern_store::{Result, bail, error};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::Params;
use crate::parse::{MAX_NESTING, Placed, too_nested};

/// The parser chains operators without recursion, but its tree is dropped by recursion.
const MAX_CHAIN: usize = 10_000;

pub fn keyword(token: &Token) -> Option<Keyword> {
    if let Token::Word(word) = token {
        Some(word.keyword).filter(|&keyword| keyword != Keyword::NoKeyword)
    } else {
        None
    }
}

/// Bounds the depth of the tree before there is one. An item of a list is at most as deep as its operators and
/// keywords are many, plus the deepest of the brackets in it.
pub fn check_chains(tokens: &[TokenWithSpan]) -> Result<()> {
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
pub fn number_parameters(tokens: &mut [TokenWithSpan], params: &Params) -> Result<()> {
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

/// Turns `e'\n'` and `**`, which the parser does not take in this dialect, into the plain text and the `^` that it does.
pub fn respell(tokens: &mut Vec<TokenWithSpan>) {
    for TokenWithSpan { token, .. } in tokens.iter_mut() {
        if let Token::EscapedStringLiteral(text) = token {
            *token = Token::SingleQuotedString(std::mem::take(text));
        }
    }
    tokens.dedup_by(|second, first| {
        let power = first.token == Token::Mul && second.token == Token::Mul && first.span.end == second.span.start;
        if power {
            first.token = Token::Caret;
        }
        power
    });
}

/// Lets `top`, `trim` and `interval` name columns. The parser takes them for keywords wherever they stand.
pub fn free_names(tokens: &mut [TokenWithSpan]) {
    for index in 1..tokens.len() {
        let (previous, next) =
            (&tokens[index - 1].token, tokens.get(index + 1).map_or(&Token::EOF, |next| &next.token));
        let is_type = *previous == Token::DoubleColon || keyword(previous) == Some(Keyword::AS);
        let before_value = matches!(next, Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_));
        let is_name = match keyword(&tokens[index].token) {
            // `INTERVAL -1 DAY`
            Some(Keyword::INTERVAL) if *next == Token::Minus => false,
            Some(Keyword::TOP | Keyword::TRIM | Keyword::INTERVAL) => {
                !before_value && *next != Token::LParen && !is_type
            }
            _ => false,
        };
        if let (true, Token::Word(word)) = (is_name, &mut tokens[index].token) {
            word.keyword = Keyword::NoKeyword;
        }
    }
}

/// Puts `SELECT *` before each query that starts with `FROM` and has no select list. The parser knows `FROM t`, but not
/// `FROM t WHERE ...`.
pub fn add_select_lists(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut bare = vec![false; tokens.len()];
    // For each open parenthesis, the FROM that begins its query.
    let mut starts: Vec<Option<usize>> = vec![None];
    for (index, token) in tokens.iter().enumerate() {
        let before = |distance| index.checked_sub(distance).map(|index| &tokens[index].token);
        let begins_query = || match before(1) {
            Some(Token::LParen) => before(2).and_then(keyword) != Some(Keyword::TRIM),
            Some(previous) => {
                *previous == Token::SemiColon || keyword(previous) == Some(Keyword::EXPLAIN) && index == 1
            }
            None => true,
        };
        match (&token.token, keyword(&token.token), starts.last_mut()) {
            (Token::LParen, ..) => starts.push(None),
            (Token::RParen, ..) => drop(starts.pop()),
            (_, Some(Keyword::FROM), Some(start)) if begins_query() => (*start, bare[index]) = (Some(index), true),
            (_, Some(Keyword::SELECT), Some(Some(start))) => bare[*start] = false,
            _ => {}
        }
    }
    let mut completed = Vec::with_capacity(tokens.len() + 2);
    for (token, bare) in tokens.into_iter().zip(bare) {
        if bare {
            completed
                .extend([Token::make_keyword("SELECT"), Token::Mul].map(|added| TokenWithSpan::new(added, token.span)));
        }
        completed.push(token);
    }
    completed
}
