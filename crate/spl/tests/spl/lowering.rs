//! Lowering never changes an answer: random expressions give the same when they are lowered and when they are not.

use fastrand::Rng;
use quern_spl::Lowered;

use crate::session::{Session, is_same};

const ROWS: &str = r#"=150.new(~:id,if(~%7==0,null,~%5-2):a,~*37%11:b,if(~%4==0,null,~%9/4-1):x,if(~%6==0,null,["","ab","Abc","é%"](~%4+1)):s,"k"/(~%3):t,if(~%8==0,null,date(2020,1,1)+~*13):d,if(~%5==0,null,~%2==0):f,if(~%9==0,null,decimal("1.25")*(~%6)):m)
>file("t.ctx").create(#id,a,b,x,s,t,d,f,m).append(A1),file("t.btx").export@z(A1)"#;

const DIMENSION: &str = r#">K=[-2,0,1,7].new(~:k,"n"/~:name,if(~==0,null,~*2):w).keys(k)"#;

/// `N`, `S`, `D` and `B` stand for a number, a string, a date and a condition.
fn forms(kind: char) -> (&'static [&'static str], &'static [&'static str]) {
    match kind {
        'N' => (
            &["a", "b", "x", "m", "id", "0", "2", "-1", "0.5", "null"],
            &[
                "(N+N)",
                "(N-N)",
                "(N*N)",
                "(N/4)",
                "(N\\3)",
                "(N%3)",
                "(-N)",
                "abs(N)",
                "if(B,N,N)",
                "if(B,N)",
                "ifn(N,N)",
                "len(S)",
                "year(D)",
                "month(D)",
                "round(N)",
                "int(N)",
                "floor(N)",
                "[1,0,null,2].pos(N)",
                "max(N,N)",
                "case(N,1:N,0:N;N)",
                "interval(D,D)",
                "pos(S,\"b\")",
                "K.find(a).w",
            ],
        ),
        'S' => (
            &["s", "t", "\"ab\"", "\"\"", "\"k1\""],
            &[
                "(S+S)",
                "(S/N)",
                "upper(S)",
                "left(S,b)",
                "right(S,a)",
                "left(S,-1)",
                "mid(S,2,1)",
                "if(B,S,S)",
                "nvl(S,S)",
                "string(N)",
                "trim(S)",
            ],
        ),
        'D' => (&["d", "date(2021,3,1)"], &["(D+b)", "elapse@m(D,b)", "if(B,D,D)", "ifn(D,D)"]),
        _ => (
            &["f", "true", "a", "s"],
            &[
                "(N==N)",
                "(N!=N)",
                "(N<N)",
                "(N>=N)",
                "(S==S)",
                "(S<S)",
                "(D>D)",
                "(D<=D)",
                "(B&&B)",
                "(B||B)",
                "(!B)",
                "(B==B)",
                "like(S,\"*b?\")",
                "like@c(S,\"a*\")",
                "between(N,0:N)",
                "[0,1.0,null].contain(N)",
                "[\"ab\",\"k2\"].pos(S)",
            ],
        ),
    }
}

fn expand(rng: &mut Rng, template: &str, depth: usize) -> String {
    let expand_one = |letter: char| {
        if !"NSDB".contains(letter) {
            return letter.to_string();
        }
        let (leaves, branches) = forms(letter);
        let choices = if depth == 0 || rng.u8(..4) == 0 { leaves } else { branches };
        let chosen = choices[rng.usize(..choices.len())];
        expand(rng, chosen, depth.saturating_sub(1))
    };
    template.chars().map(expand_one).collect()
}

#[test]
fn lowered_expressions_give_what_interpreted_ones_give() {
    let sessions = [Lowered::Always, Lowered::Never].map(Session::new);
    sessions.iter().for_each(|session| _ = session.run(ROWS).unwrap());
    let sources = [
        r#"file("t.ctx").open().cursor()"#,
        r#"file("t.btx").cursor@b()"#,
        r#"file("t.ctx").open().import().cursor()"#,
    ];
    let chains = [
        ".select(B).(id).fetch()",
        ".([N,S,D,B]).fetch()",
        ".new(N:p,S:q,D:r,B:u).select(p!=1).fetch().([p,q,r,u])",
        ".groups(N:g;sum(N):y,count(B):z,max(S):w,avg(N):v).([g,y,z,w,v])",
        ".select(B).groups(S:g,B:h;min(D):y,icount(N):z,top(2,N):w).([g,h,y,z,w])",
        ".select(B).total(sum(N),min(N),count(N),maxp(id).s)",
        ".sortx(N:-1,S).(id).fetch()",
        ".groupx(S:g;sum(N):y).fetch().([g,y])",
        ".run(b=N).select(B).(b).fetch()",
    ];
    let (mut answered, mut failures) = (0, Vec::new());
    let rounds = std::env::var("QUERN_ROUNDS").map_or(1500, |rounds| rounds.parse().unwrap());
    for seed in 0..rounds {
        let rng = &mut Rng::with_seed(seed);
        let (source, chain) = (sources[rng.usize(..sources.len())], chains[rng.usize(..chains.len())]);
        let script = format!("{DIMENSION}\n={source}{}", expand(rng, chain, 2));
        match sessions.each_ref().map(|session| session.run(&script)) {
            [Ok(lowered), Ok(interpreted)] if is_same(&lowered, &interpreted) => answered += 1,
            // A plan does not compute what nothing reads, and so need not meet every error.
            [_, Err(error)] if error.code() != quern_store::Code::Internal => {}
            [lowered, interpreted] => {
                let [lowered, interpreted] = [lowered, interpreted]
                    .map(|it| it.map_or_else(|error| error.to_string(), |value| value.to_string()));
                let same = lowered.chars().zip(interpreted.chars()).take_while(|(a, b)| a == b).count();
                let near = |text: &str| text.chars().skip(same.saturating_sub(30)).take(130).collect::<String>();
                failures.push(format!(
                    "{}\n  lowered: {}\n  interpreted: {}",
                    script.lines().last().unwrap(),
                    near(&lowered),
                    near(&interpreted)
                ));
            }
        }
    }
    failures.sort_by_key(String::len);
    assert!(failures.is_empty(), "{} differ:\n{}", failures.len(), failures[..failures.len().min(25)].join("\n"));
    assert!(answered > rounds / 2, "only {answered} gave a value");
}
