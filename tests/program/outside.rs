//! Other people's programs, unmodified. Most of the checks are the scripts in `tests/outside`.

use crate::*;

/// Runs a script under `madlab exec`. Root hands the whole of it to nobody, with copies of what
/// it needs, since the checkout may be closed to others.
pub fn script(bench: &Bench, options: &str, script: &str) {
    bench.ok(&format!("mkdir -p own/tests && cp -r '{ROOT}/tools' '{MADLAB}' own && cp -r '{ROOT}/tests/outside' own/tests && chmod -R a+rwX ."));
    let user = if bench.ok("id -u") == "0\n" {
        "setpriv --reuid 65534 --regid 65534 --clear-groups"
    } else {
        ""
    };
    let environment = "PATH=$PWD/own:$PWD/own/tools:/usr/sbin:/usr/bin:/bin TESTS=$PWD/own/tests TOOLS=$PWD/own/tools HOME=$PWD";
    bench.ok(&format!(
        "{user} env {environment} madlab exec {options} -- own/tests/outside/{script}"
    ));
}

macro_rules! scripts {
    ($($name:ident, $needs:literal: $options:literal, $script:literal;)*) => {$(
        #[test]
        #[ignore = $needs]
        fn $name() {
            script(&Bench::new(), $options, $script);
        }
    )*};
}

scripts! {
    the_diags_under_the_built_in_manager, "needs infiniband-diags": "", "ib/diags.sh builtin";
    the_diags_under_opensm, "needs opensm and infiniband-diags": "--sm none", "ib/diags.sh opensm";
    every_option_of_perfquery, "needs infiniband-diags": "", "ib/perfquery.sh";
    every_option_of_vendstat, "needs infiniband-diags": "", "ib/vendstat.sh";
    every_option_of_ibccquery_and_ibccconfig, "needs infiniband-diags": "--generate star:36", "ib/congestion.sh";
    opensm_and_congestion_control, "needs opensm and infiniband-diags": "--sm none", "ib/opensm-congestion.sh";
    osmtest_and_ibdiagnet, "needs opensm and ibutils": "--sm none", "ib/osmtest.sh";
    osmtest_against_the_built_in_administrator, "needs opensm": "--generate fat-tree:4,2", "ib/osmtest-builtin.sh";
    every_option_of_saquery, "needs infiniband-diags": "--generate fat-tree:4,2", "ib/saquery.sh";
    every_query_of_opasaquery, "needs opa-fm and its tools": "--opa --generate fat-tree:4,2", "opa/saquery.sh";
    opensm_and_a_pulled_cable, "needs opensm and infiniband-diags": "--sm none", "ib/pulled-cable.sh";
    opensms_perfmgr_logs_a_damaged_cable, "needs opensm and infiniband-diags": "--sm none --generate fat-tree:4,2", "ib/damaged-cable.sh";
    opa_fm_and_a_damaged_cable, "needs opa-fm and its tools": "--opa --sm none --generate fat-tree:4,2", "opa/damaged-cable.sh";
    opensm_and_a_standby, "needs opensm and infiniband-diags": "--sm none", "ib/standby.sh";
    opensm_after_the_built_in_manager, "needs opensm and infiniband-diags": "", "ib/takeover.sh";
    opensm_and_keys, "needs opensm and infiniband-diags": "--sm none", "ib/keys.sh";
    opensm_on_a_lossy_link, "needs opensm and infiniband-diags": "--sm none", "ib/lossy.sh";
    opensm_and_an_adapter_with_few_lanes, "needs opensm and infiniband-diags": "--sm none --profile node0002=connectx", "ib/lanes.sh";
    route_under_torus_2qos, "needs opensm and infiniband-diags": "--sm none --generate torus:5x5", "ib/torus.sh";
    minhop_loops_on_a_torus, "needs opensm, infiniband-diags and ibutils": "--sm none --generate torus:5x5", "ib/credit-loops.sh minhop loop";
    updn_does_not_loop_on_a_torus, "needs opensm, infiniband-diags and ibutils": "--sm none --generate torus:5x5", "ib/credit-loops.sh updn none";
    dfsssp_does_not_loop_on_a_torus, "needs opensm": "--sm none --generate torus:5x5", "ib/credit-loops.sh dfsssp none";
    lash_does_not_loop_on_a_torus, "needs opensm": "--sm none --generate torus:5x5", "ib/credit-loops.sh lash none";
    the_built_in_manager_does_not_loop_on_a_torus, "needs opensm, infiniband-diags and ibutils": "--generate torus:5x5", "ib/credit-loops.sh builtin none";
    opa_fm_loops_on_a_torus, "needs opa-fm and its tools": "--opa --sm none --generate torus:5x5", "opa/credit-loops.sh loop";
    opa_fm_does_not_loop_on_a_tree, "needs opa-fm and its tools": "--opa --sm none", "opa/credit-loops.sh none";
    route_and_partitions, "needs opensm": "--sm none", "ib/partitions.sh";
    every_query_and_option_of_smpquery, "needs infiniband-diags": "--profile node0003=connectx", "ib/smpquery.sh";
    opensm_and_a_new_description, "needs opensm and infiniband-diags": "--sm none", "ib/renaming.sh";
    each_tools_dump_loads_as_the_same_cabling, "needs opensm and infiniband-diags": "--sm none", "ib/dumps.sh";
    a_snapshot_loads_as_the_same_cabling, "needs opa-fm and its tools": "--opa", "opa/snapshot.sh";
    a_flow_shows_in_perfquery_and_sysfs, "needs opensm and infiniband-diags": "--sm none", "ib/traffic.sh";
    a_flow_shows_in_opa_fms_pa, "needs opa-fm and its tools": "--opa --sm none --generate fat-tree:4,2", "opa/traffic.sh";
    a_twin_has_the_routes_of_ftree_and_the_same_errors, "needs opensm and infiniband-diags": "--sm none", "ib/state.sh -R ftree";
    a_twin_has_the_routes_of_an_lmc, "needs opensm and infiniband-diags": "--sm none --generate fat-tree:8,2,8", "ib/state.sh --lmc 2";
    a_twin_has_the_routes_of_opa_fm_and_the_same_errors, "needs opa-fm and its tools": "--opa --sm none --generate fat-tree:4,2", "opa/state.sh";
    a_lab_that_opensm_routed_is_saved_and_restored, "needs opensm and infiniband-diags": "--sm none", "ib/saving.sh";
    a_lab_that_opa_fm_routed_is_saved_and_restored, "needs opa-fm and its tools": "--opa --sm none --generate fat-tree:4,2", "opa/saving.sh";
    monitoring, "needs infiniband-diags": "", "ib/monitoring.sh";
    many_clients_and_many_mads, "needs cc and libibumad-dev": "", "ib/load.sh";
    the_wrapper_serves_more_than_libibumad, "needs cc, libibumad-dev and python3": "", "ib/wrapper.sh";
    sysfs_by_descriptor_and_by_stream, "needs cc": "", "ib/sysfs.sh";
    verbs_list_the_adapters_of_a_host, "needs cc, libibverbs-dev, ibverbs-utils and infiniband-diags": "--generate rail:2,4 --rate 4xNDR --on node0002", "ib/host.sh";
    no_call_of_libibverbs_crashes, "needs cc, libibverbs-dev, ibverbs-utils and infiniband-diags": "--opa", "opa/verbs.sh";
    opa_tools_under_the_built_in_manager, "needs opa-fm and its tools": "--opa", "opa/builtin.sh";
    opa_tools_read_cables, "needs opa-fm and its tools": "--opa", "opa/cables.sh";
    opa_fm_sweeps, "needs opa-fm and its tools": "--opa --sm none", "opa/sweep.sh 12 32 64";
    opa_fm_sweeps_1152_hosts, "needs opa-fm and its tools": "--opa --sm none --generate fat-tree:48,2", "opa/sweep.sh 72 1152 2304";
    opa_fm_fails_over, "needs opa-fm and its tools": "--opa --sm none", "opa/failover.sh";
}

#[test]
#[ignore = "needs opa-fm and its tools"]
fn opa_tools_and_their_topology() {
    let (first, second) = (Bench::new(), Bench::new());
    script(&first, "--opa --sm none", "opa/tools.sh");
    std::fs::copy(first.path("topology.xml"), second.path("topology.xml")).unwrap();
    script(&second, "-t topology.xml --sm none", "opa/verify.sh topology.xml");
}

#[test]
#[ignore = "needs cc, python3, and a recent rdma-core installed in MADLAB_RDMA_CORE"]
fn the_newest_rdma_core_works_on_both_flavors() {
    let environment = format!(
        r#"set -u; new=$MADLAB_RDMA_CORE; test -x "$new/sbin/ibstat" || exit
        export TESTS='{ROOT}/tests' TOOLS='{ROOT}/tools' PATH=$new/sbin:$PATH
        export CPATH=$new/include LIBRARY_PATH=$new/lib LD_RUN_PATH=$new/lib"#
    );
    for (options, script) in [("", "ib/diags.sh builtin"), ("--opa", "opa/verbs.sh")] {
        Bench::new()
            .ok(&format!("{environment}; madlab exec {options} \"$TESTS\"/outside/{script}"));
    }
}

#[test]
#[ignore = "needs opa-fm and its tools"]
fn opa_fm_finds_both_links_of_a_host_with_two_ports() {
    let bench = Bench::new();
    let switch = "Switch 4 \"switch\"\n[1] \"one\"[1]\n[2] \"two\"[1]\n[3] \"two\"[2]\n";
    let one = "caguid=0x24be05ff00000010\nHca 1 \"one\"\n[1] \"switch\"[1]\n";
    let two = "Hca 2 \"two\"\n[1] \"switch\"[2]\n[2] \"switch\"[3]\n";
    bench.write("two-ports.net", [switch, one, two].join("\n"));
    script(&bench, "--opa --sm none -t two-ports.net", "opa/two-ports.sh");
}

#[test]
#[ignore = "needs cc and libibumad-dev"]
fn the_probe_is_answered_as_linux_answers_it() {
    let bench = Bench::new();
    bench.ok(&format!("cp '{ROOT}'/tests/conformance/* . && cc -O1 probe.c -libumad -o probe"));
    bench.ok("madlab exec --on node0002 -- ./probe | diff linux-6.1.ib.txt -");
    bench.ok("madlab exec --on node0002 --opa -- ./probe --jumbo | diff linux-6.1.opa.txt -");
}

#[test]
#[ignore = "needs opensm, infiniband-diags and python3"]
fn opensm_brings_generated_trees_up() {
    for (radix, levels, arguments) in [(8, 2, ""), (4, 3, "--lmc 2"), (16, 3, "--maxsmps 0")] {
        let bench = Bench::new();
        bench.ok(&format!("fattree {radix} {levels} >tree.topo"));
        script(
            &bench,
            &format!("--sm none --generate fat-tree:{radix},{levels}"),
            &format!("ib/bring-up.sh tree.topo {arguments}"),
        );
    }
}

#[test]
#[ignore = "needs opensm, infiniband-diags and python3"]
fn opensm_brings_every_other_generated_shape_up() {
    for (spec, arguments) in [
        ("rail:40,4 --rate 4xNDR", "-R ftree"),
        ("rail:12,4,8", ""),
        ("dragonfly+ --rate 2xHDR", ""),
        ("fat-tree:8,3,50,3:1", ""),
    ] {
        let bench = Bench::new();
        bench.ok(&format!("madlab discover --generate {spec} >shape.topo"));
        let options = format!("--sm none --generate {spec}");
        script(&bench, &options, &format!("ib/bring-up.sh shape.topo {arguments}"));
    }
}

#[test]
#[ignore = "needs opensm, infiniband-diags, python3, and real clusters' topology files in MADLAB_TOPOLOGIES"]
fn a_real_cluster_comes_back_as_it_was_given() {
    let bench = Bench::new();
    let compared = bench.ok(r#"set -e; for file in "$MADLAB_TOPOLOGIES"/*.{topo,net}; do
        for edit in '' 's/\r*$/\r/' '1s/^/\xef\xbb\xbf/' 's/\t/    /g'; do
            sed "$edit" "$file" >given; madlab discover -t given >found; topodiff "$file" found
        done; done"#);
    assert!(compared.lines().count() >= 4 && compared.lines().all(|line| line == "0 differences"));
    bench.ok(r#"set -e; for file in "$MADLAB_TOPOLOGIES"/*.xml; do madlab discover -t "$file"; done; cp "$MADLAB_TOPOLOGIES"/dgx-ndr-2025.topo dgx"#);
    script(&bench, "--sm none -t dgx", "ib/bring-up.sh dgx");
}

#[test]
#[ignore = "needs opensm, infiniband-diags, ibutils, and real clusters' topology files in MADLAB_TOPOLOGIES"]
fn ibdmchk_agrees_that_aggregation_nodes_on_spines_make_only_minhop_loop() {
    for (options, verdict) in [("--sm none", "minhop loop"), ("", "builtin none")] {
        let bench = Bench::new();
        bench.ok(r#"cp "$MADLAB_TOPOLOGIES"/dgx-ndr-2025.topo dgx"#);
        script(&bench, &format!("-t dgx {options}"), &format!("ib/credit-loops.sh {verdict}"));
    }
}

#[test]
#[ignore = "needs opensm, infiniband-diags, and real clusters' topology files in MADLAB_TOPOLOGIES"]
fn each_tools_dump_of_a_router_a_loopback_and_fdr10_loads_as_the_same_cabling() {
    for name in ["made-xdr-router", "lab-mixed-loopback", "sx6036-fdr10-2014"] {
        let bench = Bench::new();
        bench.ok(&format!(r#"cp "$MADLAB_TOPOLOGIES"/{name}.topo given"#));
        script(&bench, "--sm none -t given", "ib/dumps.sh");
    }
}

#[test]
#[ignore = "needs tshark"]
fn wireshark_dissects_a_sweep_of_either_flavor() {
    let bench = Bench::new();
    for (options, lid) in [("", "infiniband.portinfo.lid"), ("--opa", "opa.portinfo.lid")] {
        bench.ok(&format!("madlab sa node --pcap sweep.pcap {options}"));
        assert_eq!(
            bench.ok("tshark -r sweep.pcap -Y '_ws.malformed || _ws.expert.severity >= error'"),
            ""
        );
        let lids = bench.ok(&format!(
            "tshark -r sweep.pcap -Y '{lid} > 0' -T fields -E occurrence=f -e {lid} | sort -u"
        ));
        assert_eq!(lids.lines().count(), 43, "all but the manager's own switch");
    }
}
