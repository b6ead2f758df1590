//! What the firmware's rules look like from the command line.

use crate::*;

#[test]
fn client_reregister_is_an_event_of_the_hosts_adapter() {
    let set = "madlab send port-info --dr 0 --set ClientReregister=1 --json";
    let line = format!("madlab exec --opa -- sh -ec '{set}; ls $MADLAB_ROOT/events'");
    let out = Bench::new().ok(&line);
    // The preload library gives this file to a program as IBV_EVENT_CLIENT_REREGISTER of port 1.
    assert!(out.contains("\"ClientReregister\":1") && out.ends_with("\n1-17\n"), "{out}");
}

#[test]
fn a_wrong_m_key_is_named_as_the_cause_of_a_failure() {
    let bench = Bench::new();
    let _server = bench.serve("");
    bench.ok("madlab send port-info --to node0002 --set M_Key=7 --set M_KeyProtectBits=2");
    bench.fails("madlab send node-info --to node0002 --timeout 200ms", 1, "because its M_Key");
    bench.fails("madlab send node-info --on node0002 --dr 0", 1, "wrong M_Key");
}

#[test]
fn omni_paths_pma_refuses_a_data_partition_and_a_limited_member() {
    let get = "madlab send port-status --opa --to node0002 --timeout 20ms --pkey";
    Bench::new().ok(&format!("{get} 0xffff"));
    for pkey in ["0x8001", "0x7fff"] {
        Bench::new().fails(&format!("{get} {pkey}"), 1, "does not accept its P_Key");
    }
}

#[test]
fn omni_paths_port_info_names_its_codes() {
    let text = Bench::new().ok("madlab send port-info --opa --to leaf001:3");
    for (field, name) in
        [("LinkSpeedActive", "25Gb"), ("LinkWidthActive", "4x"), ("PortType", "Standard")]
    {
        assert!(text.lines().any(|line| line.contains(field) && line.contains(name)), "{text}");
    }
}

#[test]
fn sysfs_has_the_firmware_version_and_the_board_id_of_the_profile() {
    let show = "sh -c 'cd $MADLAB_ROOT/sys/class/infiniband/* && cat fw_ver board_id'";
    let with = |options| Bench::new().ok(&format!("madlab exec {options} -- {show}"));
    assert_eq!(with(""), "16.35.2000\nMT_0000000008\n");
    assert_eq!(with("--profile node0001=connectx"), "2.9.1000\nMT_0D80120009\n");
}

#[test]
fn the_built_in_manager_brings_a_strict_adapter_up() {
    let info = Bench::new().json("madlab send port-info --to node0002 --profile 'node*=qib'");
    assert_eq!(info["PortState"], 4);
}

#[test]
fn a_strict_adapter_refuses_active_together_with_link_up() {
    let set = "madlab send port-info --to node0002 --set PortState=4 --set PortPhysicalState=5";
    Bench::new().ok(set);
    Bench::new().fails(&format!("{set} --profile node0002=qib"), 1, "invalid value");
}

#[test]
fn send_changes_one_field_of_a_congestion_setting() {
    let bench = Bench::new();
    let _server = bench.serve("");
    let switch = "madlab send switch-congestion-setting --to leaf001";
    bench.ok(&format!("{switch} --set Threshold=15; {switch} --set Packet_Size=8"));
    let setting = bench.json(switch);
    assert_eq!((&setting["Threshold"], &setting["Packet_Size"]), (&15.into(), &8.into()));

    let host = "madlab send ca-congestion-setting --to node0002";
    bench.ok(&format!("{host} --set 'CACongestionEntryList[1].CCTI_Timer=150'"));
    assert_eq!(bench.json(host)["CACongestionEntryList"][1]["CCTI_Timer"], 150);
    bench.fails(&format!("{switch} --set Treshold=1"), 2, "it has Control_Map, Victim_Mask");
}

#[test]
fn send_starts_a_sample_and_reads_it() {
    let bench = Bench::new();
    let _server = bench.serve("");
    let sample = "--set Tag=7 --set SampleInterval=4000000000 --set CounterSelect=PortRcvPkts";
    bench.ok(&format!("madlab send port-samples-control --to leaf001:1 {sample}"));
    let result = bench.json("madlab send port-samples-result --to leaf001");
    assert_eq!((&result["Tag"], &result["Counter"][0]), (&7.into(), &1.into()));
}

#[test]
fn send_gives_a_cc_key() {
    let bench = Bench::new();
    let _server = bench.serve("");
    let key_info = "madlab send congestion-key-info --to leaf001";
    bench.ok(&format!("{key_info} --set CC_Key=7 --set CC_KeyProtectBit=1"));
    bench.fails(&format!("{key_info} --timeout 200ms --retries 0"), 1, "because its CC_Key");
    assert_eq!(bench.json(&format!("{key_info} --cc-key 7"))["CC_KeyViolations"], 1);
}
