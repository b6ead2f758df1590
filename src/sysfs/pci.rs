//! An adapter's PCI function, which its link `device` leads to.

use std::io;
use std::path::{Path, PathBuf};

use madlab_fabric::Node;
use madlab_mad::attr::Speed;
use madlab_mad::wire::Flavor;

use super::files::Files;

const FUNCTIONS: &str = "sys/devices/infiniband";
/// QLogic's OUI, which Intel's adapters have too.
const QLOGIC: u32 = 0x1175;
/// Adapters whose names do not give their address are on every third bus from this one.
const FIRST_BUS: usize = 0x18;

/// The address in a name that udev has made from it, such as `ibp26s0f0` or `ibP1p3s0`.
fn address_in(name: &str) -> Option<String> {
    let mut rest = name.strip_prefix("ib").or(name.strip_prefix("opa"))?;
    let mut field = |letter: char| {
        let digits = rest.strip_prefix(letter)?;
        let (number, after) =
            digits.split_at(digits.find(|c: char| !c.is_ascii_digit()).unwrap_or(digits.len()));
        rest = after;
        number.parse::<u16>().ok()
    };
    let (domain, bus, slot, function) = (field('P'), field('p')?, field('s')?, field('f'));
    let (domain, function) = (domain.unwrap_or(0), function.unwrap_or(0));
    (bus < 256 && slot < 32 && function < 8)
        .then(|| format!("{domain:04x}:{bus:02x}:{slot:02x}.{function}"))
}

/// The transfers a second, in thousands of millions, and the lanes of adapters of each speed.
fn link_for(speed: Speed) -> (&'static str, u8) {
    match speed {
        Speed::Sdr | Speed::Ddr => ("2.5", 8),
        Speed::Qdr => ("5.0", 8),
        Speed::Fdr10 | Speed::Fdr => ("8.0", 8),
        Speed::Edr => ("8.0", 16),
        Speed::Hdr => ("16.0", 16),
        Speed::Ndr => ("32.0", 16),
        _ => ("64.0", 16),
    }
}

/// Writes the function of the adapter `name` at an address that is free, and gives its directory.
pub fn create(
    files: &mut Files,
    root: &Path,
    name: &str,
    (flavor, node): (Flavor, &Node),
    numa_node: usize,
) -> io::Result<PathBuf> {
    let usual = (FIRST_BUS..256).step_by(3).map(|bus| format!("0000:{bus:02x}:00.0"));
    let is_free = |address: &String| !root.join(FUNCTIONS).join(address).exists();
    let address = address_in(name).into_iter().chain(usual).find(is_free);
    let address = address.ok_or(io::ErrorKind::QuotaExceeded)?;
    let (driver, vendor, class) = match (flavor, node.vendor) {
        (Flavor::Opa, _) => ("hfi1", 0x8086, 0x02_08_00),
        (_, QLOGIC) => ("ib_qib", 0x1077, 0x0c_06_00),
        _ if name.starts_with("mlx4") => ("mlx4_core", 0x15b3, 0x02_07_00),
        _ => ("mlx5_core", 0x15b3, 0x02_07_00),
    };
    let (device, (transfers, lanes)) = (node.device, link_for(node.best_rate.speed));
    let speed = format!("{transfers} GT/s PCIe");
    let uevent = format!(
        "DRIVER={driver}\nPCI_CLASS={class:X}\nPCI_ID={vendor:04X}:{device:04X}\nPCI_SLOT_NAME={address}"
    );
    let directory = root.join(FUNCTIONS).join(&address);
    let contents = [
        ("vendor", format!("{vendor:#06x}")),
        ("device", format!("{device:#06x}")),
        ("subsystem_vendor", format!("{vendor:#06x}")),
        ("subsystem_device", "0x0001".into()),
        ("class", format!("{class:#08x}")),
        ("revision", "0x00".into()),
        ("numa_node", numa_node.to_string()),
        ("current_link_speed", speed.clone()),
        ("max_link_speed", speed),
        ("current_link_width", lanes.to_string()),
        ("max_link_width", lanes.to_string()),
        ("uevent", uevent),
    ];
    files.add_all(&directory, contents).map(|()| directory)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_from_udev_gives_the_address() {
        assert_eq!(address_in("ibp26s0f1").as_deref(), Some("0000:1a:00.1"));
        assert_eq!(address_in("ibP16p3s0").as_deref(), Some("0010:03:00.0"));
    }

    #[test]
    fn other_names_give_none() {
        assert_eq!(["mlx5_0", "ibs2", "ibp300s0"].map(address_in), [None, None, None]);
    }
}
