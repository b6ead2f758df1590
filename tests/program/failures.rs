//! The exit status and the message of each way to fail: 1 for an operation, 2 for usage or input.

use crate::*;

macro_rules! failures {
    ($($name:ident: $line:literal => $status:literal, $words:literal;)*) => {$(
        #[test]
        fn $name() {
            Bench::new().fails($line, $status, $words);
        }
    )*};
}

failures! {
    a_timeout_counts_its_attempts:
        "madlab send node-info --lid 999 --timeout 10ms --retries 2"
        => 1, "timed out: no response to 3 attempts of 10ms";
    an_error_status_is_named:
        "madlab send switch-info --to node0002" => 1, "unsupported";
    a_node_with_no_lid_can_be_reached_by_directed_route:
        "madlab send node-info --to node0002 --sm none"
        => 1, "no subnet manager has run; use --dr, or start one";
    an_empty_pool_names_its_option:
        "madlab stats --small-buffers 1" => 1, "buffers in use); raise it with --small-buffers";
    an_empty_jumbo_pool_names_its_option:
        "madlab stats --opa --jumbo-buffers 1" => 1, "raise it with --jumbo-buffers";
    a_lid_that_no_table_has_is_no_route:
        "madlab route node0001 999" => 1, "no route";
    a_socket_with_no_server_cannot_be_joined:
        "madlab stats --socket nowhere" => 1, "cannot join the lab";
    a_capture_that_is_cut_short_fails_the_command:
        "trap '' XFSZ; ulimit -f 20; madlab stats --pcap cut" => 1, "cannot write the capture";
    an_output_file_that_is_full_is_named:
        "madlab send node-info --dr 0 --output /dev/full" => 1, "cannot write /dev/full";
    help_that_cannot_be_written_is_a_failure:
        "madlab --help >/dev/full" => 1, "cannot write the result";
    recv_in_a_lab_of_its_own_says_that_nothing_can_come:
        "madlab recv --class 9 --timeout 1ms" => 1, "nobody can reach it";

    an_unknown_node_gets_suggestions:
        "madlab send node-info --to node9999" => 2, "nearest names";
    the_nearest_name_is_suggested_first:
        "madlab send node-info --to node002" => 2, "nearest names are \"node0002 ";
    a_negative_counter_is_refused:
        "madlab counters set leaf001:3 PortRcvErrors=-5"
        => 2, "expected a whole number from 0 to 18446744073709551615";
    a_negative_field_is_refused:
        "madlab send port-info --to leaf001 --set M_Key=-1"
        => 2, "M_Key takes a number up to 18446744073709551615, not \"-1\"";
    a_negative_lid_is_refused:
        "madlab send node-info --lid=-1" => 2, "expected a LID, from 0 to 65535";
    a_capture_cannot_go_to_standard_output_by_a_dash:
        "madlab stats --pcap -" => 2, "/dev/stdout";
    a_gid_on_a_real_infiniband_port_needs_a_lid:
        "madlab exec -- madlab send port-counters --device mlx5_0 --gid fe80::1" => 2, "--lid";
    an_unknown_attribute_lists_the_known_ones:
        "madlab send nonsense --to node0002" => 2, "node-info, ";
    an_unknown_field_is_refused:
        "madlab send port-info --to node0002 --set Colour=red" => 2, "has no field";
    data_must_fit_one_mad_in_a_class_without_rmpp:
        "head -c 300 /dev/zero >big; madlab send --to node0002 --class 9 --data big"
        => 2, "do not fit one MAD";
    a_jumbo_mad_is_refused_on_infiniband:
        "madlab send --to node0002 --class 9 --jumbo" => 2, "jumbo MAD needs an Omni-Path port";
    a_timeout_of_zero_is_refused:
        "madlab send node-info --lid 999 --timeout 0" => 2, "no time";
    a_missing_topology_file_is_named:
        "madlab discover -t missing.topo" => 2, "missing.topo";
    standard_input_is_for_one_option_only:
        "madlab send --lid 1 --class 9 --data - -t - </dev/null" => 2, "cannot both read";
    a_command_that_needs_a_lab_refuses_a_real_port:
        "madlab exec --device mlx5_0 true" => 2, "this command needs a lab";
    an_error_in_a_piped_topology_has_its_line:
        "printf 'Hca 1 \"h\"\n[1] \"gone\"[1]' | madlab discover -t -" => 2, "standard input:2: ";
    a_capture_cannot_overwrite_the_topology_on_standard_input:
        "madlab discover >topo; madlab stats -t - --pcap topo <topo" => 2, "would overwrite";
    a_misspelt_log_setting_is_refused:
        "MADLAB_LOG=loud madlab stats" => 2, "MADLAB_LOG: \"loud\" is not a level";

    decode_refuses_less_than_a_header:
        "echo 0101 | madlab decode" => 2, "header has 24 bytes";
    decode_refuses_text_that_is_not_hex:
        "echo hello | madlab decode" => 2, "not a hex digit";
    decode_says_that_a_huge_file_is_neither_a_mad_nor_a_capture:
        "truncate -s 257M huge; madlab decode huge" => 2, "neither a binary MAD nor a capture";
    decode_says_that_a_capture_is_cut_short:
        "madlab stats --pcap sweep.pcap && head -c 1000 sweep.pcap | madlab decode"
        => 2, "cut short";
    decode_says_that_an_omni_path_capture_is_cut_short:
        "madlab stats --opa --pcap sweep.pcap && head -c 1000 sweep.pcap | madlab decode"
        => 2, "cut short";
}
