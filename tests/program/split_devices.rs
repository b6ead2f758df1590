//! XDR's pairs of devices, of which one has QP0 and the other QP1.

use madlab::attr::ib::{NodeInfo, PortCounters};
use madlab::{Class, Device, DrPath, Mad};

use crate::device::relaunched;
use crate::*;

const EXEC: &str = "madlab exec --generate star:2 --rate 4xXDR --profile connectx-8 --";

#[test]
fn only_the_smi_device_has_an_issm_and_only_the_gsi_device_verbs() {
    let shown = Bench::new().ok(&format!(
        "{EXEC} sh -c 'grep . /sys/class/infiniband_*/*/ibdev | cut -d/ -f5-; ls /dev/infiniband'"
    ));
    let owners = "issm1/ibdev:smi0\numad0/ibdev:mlx5_0\numad1/ibdev:smi0\nuverbs0/ibdev:mlx5_0\n";
    assert_eq!(shown, format!("{owners}issm1\numad0\numad1\nuverbs0\n"));
}

#[test]
fn a_pair_has_one_guid_and_differs_in_is_sm_disabled() {
    relaunched(EXEC, |_| {
        let [gsi, smi] =
            ["mlx5_0", "smi0"].map(|name| Device::find(name).unwrap().status().unwrap());
        assert_eq!(gsi.guid(), smi.guid());
        assert_eq!([gsi.capability_mask, smi.capability_mask].map(|mask| mask & 0x400), [0x400, 0]);
    });
}

#[test]
fn each_adapter_of_a_host_is_paired_with_its_own_smi_device() {
    let on_host = "madlab exec --generate rail:2,3 --profile '*mlx5_1=connectx-8' \
                   --profile '*mlx5_2=connectx-8' --on node0002 --";
    let bench = Bench::new();
    for (device, adapter) in [("mlx5_0", 0), ("smi0", 1), ("smi1", 2), ("mlx5_2", 2)] {
        let reply =
            bench.json(&format!("{on_host} madlab send node-desc --dr 0 --device {device}"));
        assert_eq!(reply["NodeString"], format!("node0002 mlx5_{adapter}"));
    }
}

#[test]
fn both_devices_follow_their_port() {
    let script = "madlab link down node0001 >/dev/null; cat /sys/class/infiniband/*/ports/1/state";
    assert_eq!(Bench::new().ok(&format!("{EXEC} sh -c '{script}'")), "1: DOWN\n1: DOWN\n");
}

#[test]
#[ignore = "needs python3"]
fn registering_for_the_other_qp_fails_as_on_linux() {
    let bench = Bench::new();
    // The request is an `ib_user_mad_reg_req2`, with no methods.
    let program = r#"
import errno, fcntl, struct
for device in 0, 1:
    with open(f"/dev/infiniband/umad{device}", "r+b", 0) as file:
        for qp, mgmt_class in (0, 0x81), (1, 0x04), (0, 0x04), (1, 0x81):
            try:
                fcntl.ioctl(file, 0xC0281B04, struct.pack("IIBB30x", 0, qp, mgmt_class, 1))
                print("registered", end=" ")
            except OSError as error:
                print(errno.errorcode[error.errno], end=" ")
"#;
    bench.write("register.py", program);
    for exec in [EXEC, &EXEC.replace("exec", "exec --intercept syscalls")] {
        assert_eq!(
            bench.ok(&format!("{exec} python3 register.py")),
            "EPROTONOSUPPORT registered EINVAL EINVAL registered EPROTONOSUPPORT EINVAL EINVAL "
        );
    }
}

#[test]
fn a_port_has_agents_on_both_qps_whichever_device_is_named() {
    relaunched(EXEC, |_| {
        for name in ["mlx5_0", "smi0"] {
            let port = Device::find(name).unwrap().open().unwrap();
            // Each is the first agent of its file, so the kernel gives both the same id.
            let smi = port.register(Class::subnet()).unwrap();
            let gsi = port.register(Class::performance()).unwrap();
            let by_route = smi.send(DrPath::new(&[1]).unwrap(), Mad::get::<NodeInfo>()).unwrap();
            let by_lid = gsi.send(port.status().unwrap().lid, Mad::get::<PortCounters>()).unwrap();
            assert!(by_lid.wait().unwrap().attribute::<PortCounters>().is_ok());
            drop(gsi);
            assert_eq!(by_route.wait().unwrap().attribute::<NodeInfo>().unwrap().num_ports(), 2);
        }
    });
}

#[test]
fn commands_print_the_same_on_either_device_as_in_the_lab() {
    let bench = Bench::new();
    let _server = bench.serve("--generate star:2 --profile connectx-8");
    for command in ["discover", "sa node"] {
        let in_lab = bench.ok(&format!("madlab {command}"));
        for name in ["mlx5_0", "smi0"] {
            assert_eq!(
                bench.ok(&format!("madlab exec -- madlab {command} --device {name}")),
                in_lab
            );
        }
    }
}

#[test]
#[ignore = "needs a recent rdma-core installed in MADLAB_RDMA_CORE"]
fn the_diags_of_the_newest_rdma_core_find_the_pair() {
    Bench::new().ok(&format!(
        r#"set -u; test -x "$MADLAB_RDMA_CORE/sbin/ibstat" || exit
        export TESTS='{ROOT}/tests' PATH=$MADLAB_RDMA_CORE/sbin:$PATH
        {EXEC} "$TESTS"/outside/ib/split.sh"#
    ));
}
