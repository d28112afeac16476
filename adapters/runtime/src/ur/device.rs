//! The entry points of devices and sub-devices.

use super::adapter::Adapter;
use super::answer::{answer, list, ownership, read, required};
use super::handles::{self, Handled, find};
use super::hardware::{Device, Platform, device_handles, unknown};
use offtrace_api::{Handle, ur};
use offtrace_hal::{Error, Info, Partition, Result};
use std::sync::Arc;

fn of_type(mut devices: Vec<Arc<Device>>, wanted: ur::ur_device_type_t) -> Result<Vec<Handle>> {
    match wanted {
        ur::UR_DEVICE_TYPE_ALL => {}
        ur::UR_DEVICE_TYPE_DEFAULT => devices.truncate(1),
        ur::UR_DEVICE_TYPE_GPU..=ur::UR_DEVICE_TYPE_CUSTOM => {
            devices.retain(|device| device.hal.properties().device_type == wanted);
        }
        _ => {
            return Err(Error::new(
                ur::UR_RESULT_ERROR_INVALID_ENUMERATION,
                format!("no device type {wanted}"),
            ));
        }
    }
    Ok(device_handles(&devices))
}

pub fn get(args: ur::urDeviceGet) -> Result<()> {
    let devices = find::<Platform>(args.hPlatform)?.devices()?.clone();
    list(&of_type(devices, args.DeviceType)?, args.NumEntries, args.phDevices, args.pNumDevices)
}

pub fn get_selected(args: ur::urDeviceGetSelected) -> Result<()> {
    let platform = find::<Platform>(args.hPlatform)?;
    let survey = find::<Adapter>(platform.adapter)?.survey()?.into_iter();
    let selected =
        survey.filter(|(device, _, it)| Arc::ptr_eq(&device.platform, &platform) && it.is_accepted());
    let devices = selected.map(|(device, ..)| device).collect();
    list(&of_type(devices, args.DeviceType)?, args.NumEntries, args.phDevices, args.pNumDevices)
}

pub fn retain(args: ur::urDeviceRetain) -> Result<()> {
    let is_root = find::<Device>(args.hDevice)?.parent.is_none();
    if is_root { Ok(()) } else { handles::retain::<Device>(args.hDevice) }
}

pub fn release(args: ur::urDeviceRelease) -> Result<()> {
    let is_root = find::<Device>(args.hDevice)?.parent.is_none();
    if is_root { Ok(()) } else { handles::release::<Device>(args.hDevice) }
}

pub fn partition(args: ur::urDevicePartition) -> Result<()> {
    let device = find::<Device>(args.hDevice)?;
    let properties = read(args.pProperties, "pProperties")?;
    // SAFETY: UR requires `PropCount` properties, and at least one.
    let list = unsafe { required(properties.pProperties, "pProperties->pProperties")?.trusted() };
    let first = list.read().unwrap_or(ur::ur_device_partition_property_t::zeroed());
    let how = match first.type_ {
        ur::UR_DEVICE_PARTITION_EQUALLY => Partition::Equally(first.value.equally()),
        ur::UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN => Partition::ByAffinity(first.value.affinity_domain()),
        ur::UR_DEVICE_PARTITION_BY_COUNTS => {
            let counts = list.iter(properties.PropCount);
            Partition::ByCounts(counts.map(|property| property.value.count()).collect())
        }
        _ => return Err(Error::unsupported("this kind of partition")),
    };
    let parts = device.hal.partition(&how)?;
    args.pNumDevicesRet.write(parts.len() as u32);
    let room = if args.phSubDevices.is_null() { 0 } else { args.NumDevices as usize };
    for (index, hal) in parts.into_iter().take(room).enumerate() {
        let part = Device::new(hal, device.platform.clone(), Some(device.clone()));
        args.phSubDevices.write_at(index, handles::share(&part));
    }
    Ok(())
}

pub fn select_binary(args: ur::urDeviceSelectBinary) -> Result<()> {
    let device = find::<Device>(args.hDevice)?;
    let binaries = required(args.pBinaries, "pBinaries")?.iter(args.NumBinaries as usize);
    // SAFETY: UR requires each target to be a C string.
    let offered: Vec<String> =
        binaries.map(|it| unsafe { it.pDeviceTargetSpec.trusted() }.text().unwrap_or_default()).collect();
    let wanted = &device.hal.properties().binary_targets;
    let best = wanted.iter().find_map(|target| offered.iter().position(|other| other == target));
    let index = best.ok_or_else(|| {
        let message = format!("the device runs {wanted:?}, and the program has only {offered:?}");
        Error::new(ur::UR_RESULT_ERROR_INVALID_BINARY, message)
    })?;
    required(args.pSelectedBinary, "pSelectedBinary")?.write(index as u32);
    Ok(())
}

pub fn get_timestamps(args: ur::urDeviceGetGlobalTimestamps) -> Result<()> {
    let (device, host) = find::<Device>(args.hDevice)?.hal.timestamps()?;
    args.pDeviceTimestamp.write(device);
    args.pHostTimestamp.write(host);
    Ok(())
}

pub fn get_native(args: ur::urDeviceGetNativeHandle) -> Result<()> {
    required(args.phNativeDevice, "phNativeDevice")?.write(find::<Device>(args.hDevice)?.hal.native()?);
    Ok(())
}

pub fn import(args: ur::urDeviceCreateWithNativeHandle) -> Result<()> {
    let (out, native) = (required(args.phDevice, "phDevice")?, args.hNativeDevice);
    let platforms = find::<Adapter>(args.hAdapter)?.platforms()?;
    // Root devices first: one backend must not be asked to follow another's handle.
    for platform in &platforms {
        if let Some(root) = platform.devices()?.iter().find(|device| device.hal.native() == Ok(native)) {
            out.write(root.handle());
            return Ok(());
        }
    }
    for platform in &platforms {
        // SAFETY: UR requires a live native device.
        if let Some(device) = unsafe { Device::from_native(platform, native, ownership(args.pProperties)) }? {
            out.write(handles::share(&device));
            return Ok(());
        }
    }
    Err(unknown(native))
}

pub fn set_peer_access(device: Handle, peer: Handle, is_enabled: bool) -> Result<()> {
    find::<Device>(device)?.hal.set_peer_access(&*find::<Device>(peer)?.hal, is_enabled)
}

pub fn get_peer_info(args: ur::urUsmP2PPeerAccessGetInfoExp) -> Result<()> {
    let (device, peer) = (find::<Device>(args.commandDevice)?, find::<Device>(args.peerDevice)?);
    if args.propName > ur::UR_EXP_PEER_INFO_UR_PEER_ATOMICS_SUPPORT {
        return Err(Error::unknown_query(args.propName));
    }
    let reaches =
        Arc::ptr_eq(&device.platform, &peer.platform) && device.hal.reaches(&*peer.hal, args.propName)?;
    answer(&Info::of(i32::from(reaches)), args.propSize, args.pPropValue, args.pPropSizeRet)
}
