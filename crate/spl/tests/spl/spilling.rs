//! `sortx` and `groupx` under a memory limit that makes them spill.

use quern_spl::Lowered;
use serde_json::json;

use crate::session::{Session, call};

const ROWS: &str = r#"=file("t.ctx").create(#i,g,s)
for 20	>A1.append(to(A2*10000-9999,A2*10000).new(~:i,~*7919%150000:g,rands("abcdefgh",60):s))"#;

fn spills(script: &str, wanted: serde_json::Value) {
    for mode in [Lowered::WhereItPays, Lowered::Never] {
        let (session, call) = (Session::limited(mode, 6_000_000), call());
        session.run(ROWS).unwrap();
        assert_eq!(session.run_in(script, &call).unwrap(), wanted, "{mode:?}");
        assert!(call.stats().bytes_spilled > 0, "{mode:?}");
    }
}

#[test]
fn a_sort_that_spills_is_stable() {
    let script = r#"=file("t.ctx").open().cursor().sortx(g)	>last=[-1,0],wrong=0,n=0
for A1,5000	>wrong+=A2.count(([g,i]<if(#==1,last,[g[-1],i[-1]]))),last=[A2.m(-1).g,A2.m(-1).i],n+=A2.len()
=[n,wrong]"#;
    spills(script, json!([200_000, 0]));
}

#[test]
fn a_grouping_that_spills_has_each_group_once() {
    let script = r#"=file("t.ctx").open().cursor().groupx(g;count(1):n,sum(i):total,max(s):s)
=A1.select(g==#-1).total(count(1),sum(n),sum(total))"#;
    spills(script, json!([150_000, 200_000, 20_000_100_000u64]));
}
